/* The command line of `gcsfuse recover`, which program/recover.h carries out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum recover_action {
    RECOVER_LIST,
    RECOVER_REBUILD,
    RECOVER_UPLOAD,
    RECOVER_DISCARD,
    RECOVER_HELP,
};

/* The strings are borrowed from the command line. */
struct recover_request {
    enum recover_action action;
    const char *draft;       /* an id or a path */
    const char *destination; /* a local file, or gs://BUCKET/NAME; may be NULL for an upload */
    bool json;
    bool replace;
    bool allow_gaps;
};

/* Moves the switches that only this command has from `argv`, which begins with its name, to
 * `request`. Returns how many words are left. */
int recover_take_switches(struct recover_request *request, char **argv);

/* Whether `operands`, those of the whole line, rather ask to mount a bucket or on a directory that
 * is called "recover". */
bool recover_means_mount(const GPtrArray *operands);

bool recover_take_operands(struct recover_request *request, const GPtrArray *operands,
                           GError **error);

void recover_print_help(void);
