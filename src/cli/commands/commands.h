/* The commands that are not a mount, such as `gcsfuse stats DIR`.
 *
 * Each is a file here and a row in commands.c. It reaches a running daemon through
 * control_client.h, and program/control_handlers.c has the daemon's side. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/json.h"
#include "cli/commands/control_client.h"

struct command {
    const char *name;
    const char *operands; /* these two are for the help */
    const char *summary;

    /* Takes what follows the name, and sets `error` if it fails. A command's name is also a valid
     * bucket name, so it returns false, having printed and changed nothing, if the line asks to
     * mount that bucket. NULL for one that main.c runs, since it needs program/. */
    bool (*run)(char **arguments, GError **error);
};

/* Ends with one that has no name. */
extern const struct command commands[];

/* Runs the command that the line names, if any. False if the line is to be read as a mount. */
bool commands_run(char **argv, GError **error);

/* For the commands. */

/* The mount on DIR, if the arguments are that and at most --json; otherwise NULL. No mount takes
 * --json, so with it the line cannot mean a bucket, and NULL comes with an error. */
struct mounted *command_lone_mount(const char *name, char **arguments, bool *as_json,
                                   GError **error);
void command_print_json(const json_t *json, GError **error);
