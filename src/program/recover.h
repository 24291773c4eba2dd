/* `gcsfuse recover`: what can be done with saved drafts, with no need of the mount that left them.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Runs the command, and sets `error` if it fails. False, having done nothing, if the line is
 * something else, such as a mount of a bucket called "recover". */
bool recover_run(char **argv, GError **error);
