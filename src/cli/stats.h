/* `gcsfuse stats DIR`: shows what a live mount is doing. */
#pragma once

#include <stdbool.h>

#include "base/metrics.h"

/* Runs the command if that is what the arguments are, and sets `error` if it fails. Returns false,
 * having printed nothing, if they ask to mount a bucket named "stats": a flag is given, or DIR is
 * not a mount of this program's. */
bool stats_command(int argc, char **argv, GError **error);

/* Appends the figures of `now`, with rates since `before` unless that is NULL. */
void stats_format(GString *out, const struct metrics_summary *now,
                  const struct metrics_summary *before);
