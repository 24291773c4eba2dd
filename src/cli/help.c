#include "cli/help.h"

#include "cli/flag.h"

#define SYNOPSIS_WIDTH 25

static void print_flag(FILE *out, const struct flag *flag)
{
    g_autoptr(GString) synopsis = g_string_new(NULL);

    if (flag->alias)
        g_string_append_printf(synopsis, "-%s, ", flag->alias);
    g_string_append_printf(synopsis, "%s%s", flag->name[1] ? "--" : "-", flag->name);
    if (flag->value_name)
        g_string_append_printf(synopsis, " %s", flag->value_name);
    if (synopsis->len > SYNOPSIS_WIDTH)
        g_string_append_printf(synopsis, "\n  %*s", SYNOPSIS_WIDTH, "");

    fprintf(out, "  %-*s  %s", SYNOPSIS_WIDTH, synopsis->str, flag->help);
    if (flag->default_text)
        fprintf(out, " (%s)", flag->default_text);
    fputc('\n', out);
}

void help_print(FILE *out)
{
    fputs("Usage: gcsfuse [flags] BUCKET DIR\n\n"
          "Mounts a Google Cloud Storage bucket on DIR. BUCKET is NAME or gs://NAME/PREFIX.\n"
          "Unmount with `fusermount3 -u DIR`.\n\n"
          "Flags, with their defaults:\n",
          out);
    for (size_t i = 0; i < flag_count; i++)
        print_flag(out, &flag_table[i]);
    fputs("\nTurn a switch off as in --implicit-dirs=false. See `man gcsfuse`.\n", out);
}
