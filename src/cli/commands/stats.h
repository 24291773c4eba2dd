/* `gcsfuse stats DIR`: shows what a live mount is doing. Private to cli/commands/. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The line mounts a bucket named "stats" if it has a flag, or DIR is not a mount of ours, unless
 * it has --json. */
bool stats_run(char **arguments, GError **error);
