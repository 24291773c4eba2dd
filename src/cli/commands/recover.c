#include "cli/commands/recover.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

static const struct form {
    const char *verb;
    const char *operands;
    unsigned least, most;
    const char *summary;
} forms[RECOVER_HELP] = {
    [RECOVER_LIST] = {"list", "", 0, 0, "show what there is"},
    [RECOVER_REBUILD] = {"rebuild", " ID FILE", 2, 2, "write its whole content to a new file"},
    [RECOVER_UPLOAD] = {"upload", " ID [gs://BUCKET/NAME]", 1, 2, "send it, then discard it"},
    [RECOVER_DISCARD] = {"discard", " ID", 1, 1, "delete it, and its parts in the bucket"},
};

void recover_print_help(void)
{
    puts("Usage: gcsfuse recover ACTION [flags]\n"
         "Gets back what was written to a mount and could not be uploaded.\n");
    for (const struct form *form = forms; form < forms + RECOVER_HELP; form++)
        printf("  %s%-*s %s\n", form->verb, 30 - (int)strlen(form->verb), form->operands,
               form->summary);
    puts("\nID is from the list, or the path in the log.\n"
         "  --replace      upload over whatever has the name now\n"
         "  --allow-gaps   put zeros where bytes are missing\n"
         "  --json         print JSON\n"
         "Run it as the mount's user, with its --temp-dir, --write-back and credentials, or with\n"
         "its --config-file.");
}

static bool take_switch(struct recover_request *request, const char *word)
{
    if (g_str_equal(word, "--json"))
        request->json = true;
    else if (g_str_equal(word, "--replace"))
        request->replace = true;
    else if (g_str_equal(word, "--allow-gaps"))
        request->allow_gaps = true;
    else if (g_str_equal(word, "--help") || g_str_equal(word, "-h"))
        request->action = RECOVER_HELP;
    else
        return false;
    return true;
}

int recover_take_switches(struct recover_request *request, char **argv)
{
    int count = 0;

    for (char **word = argv; *word; word++)
        if (!take_switch(request, *word))
            argv[count++] = *word;
    argv[count] = NULL;
    return count;
}

static const struct form *form_called(const char *verb)
{
    for (const struct form *form = forms; form < forms + RECOVER_HELP; form++)
        if (g_str_equal(form->verb, verb))
            return form;
    return NULL;
}

bool recover_means_mount(const GPtrArray *operands)
{
    const char *last = operands->pdata[operands->len - 1];
    struct stat file;

    if (operands->len > 2)
        return false;
    if (operands->len == 2 && !form_called(last))
        return true;
    /* A mount whose daemon has died gives ENOTCONN. */
    return stat(last, &file) == 0 ? S_ISDIR(file.st_mode) : errno == ENOTCONN;
}

bool recover_take_operands(struct recover_request *request, const GPtrArray *operands,
                           GError **error)
{
    const char *verb = operands->len > 1 ? operands->pdata[1] : forms[RECOVER_LIST].verb;
    const struct form *form = form_called(verb);
    unsigned count = MAX(operands->len, 2) - 2;

    if (!form)
        return fail_with(error, EINVAL,
                         "`gcsfuse recover` cannot '%s'; it can list, rebuild, upload and discard",
                         verb);
    if (count < form->least || count > form->most)
        return fail_with(error, EINVAL, "usage: gcsfuse recover %s%s", verb, form->operands);
    request->action = form - forms;
    request->draft = count > 0 ? operands->pdata[2] : NULL;
    request->destination = count > 1 ? operands->pdata[3] : NULL;
    if (request->replace && request->action != RECOVER_UPLOAD)
        return fail_with(error, EINVAL, "--replace is only for `gcsfuse recover upload`");
    return true;
}
