#include "cli/help.h"

#include "cli/commands/commands.h"
#include "cli/flag.h"

#define SYNOPSIS_WIDTH 25
#define COMMAND_WIDTH 22

static void print_usage(FILE *out)
{
    fputs("Usage: gcsfuse [flags] [BUCKET] DIR\n", out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "       gcsfuse %s %-*s %s\n", command->name,
                COMMAND_WIDTH - (int)strlen(command->name), command->operands, command->summary);
    fputs("Mounts a bucket on DIR: NAME, gs://NAME/PREFIX or s3://NAME/PREFIX.\n", out);
}

static char *synopsis_of(const struct flag *flag)
{
    GString *synopsis = g_string_new(flag->name[1] ? "--" : "-");

    g_string_append(synopsis, flag->name);
    if (flag_value_name(flag))
        g_string_append_printf(synopsis, " %s", flag_value_name(flag));
    if (flag->alias)
        g_string_append_printf(synopsis, ", -%s", flag->alias);
    return g_string_free(synopsis, false);
}

static void print_flag(FILE *out, const struct flag *flag)
{
    g_autofree char *synopsis = synopsis_of(flag);

    fprintf(out, "  %s", synopsis);
    if (flag->help || flag->new_name) {
        int padding = SYNOPSIS_WIDTH - (int)strlen(synopsis);
        if (padding < 0)
            fprintf(out, "\n  %*s  ", SYNOPSIS_WIDTH, "");
        else
            fprintf(out, "%*s  ", padding, "");
        fprintf(out, "%s%s", flag->help ?: "the same as --", flag->new_name ?: "");
    }
    if (flag->default_text)
        fprintf(out, " (%s)", flag->default_text);
    fputc('\n', out);
}

void help_print(FILE *out)
{
    print_usage(out);
    for (const struct flag *const *row = flag_table(); *row; row++) {
        if ((*row)->is_common)
            print_flag(out, *row);
    }
    fputs("\nUnmount with `fusermount3 -u DIR`. For more, see --help-all or `man gcsfuse`.\n", out);
}

static void print_topic(FILE *out, const struct flag_topic *topic)
{
    const char *shared_reason = topic->rows[0].ignored;

    fprintf(out, "\n%s:\n", topic->title);
    if (shared_reason)
        fprintf(out, "  No effect: %s.\n", shared_reason);
    for (const struct flag *flag = topic->rows; flag->name; flag++) {
        print_flag(out, flag);
        if (flag->ignored && !shared_reason)
            fprintf(out, "      No effect: %s.\n", flag->ignored);
        if (flag->refused)
            fprintf(out, "      %s fails: %s.\n", flag_refused_value(flag), flag->refused);
    }
}

void help_print_all(FILE *out)
{
    print_usage(out);
    fputs("With no BUCKET, or _, each bucket appears as DIR/NAME when it is first used.\n"
          "Defaults are in brackets. Turn a switch off as in --implicit-dirs=false.\n",
          out);
    for (const struct flag_topic *topic = honoured_topics; topic->title; topic++)
        print_topic(out, topic);
    for (const struct flag_topic *topic = ignored_topics; topic->title; topic++)
        print_topic(out, topic);
}
