/* `gcsfuse stats DIR`: shows what a live mount is doing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Runs the command if that is what the arguments are, and sets `error` if it fails. Returns false,
 * having printed nothing, if they ask to mount a bucket named "stats": a flag is given, or DIR is
 * not a mount of this program's. */
bool stats_command(int argc, char **argv, GError **error);
