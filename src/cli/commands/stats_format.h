/* The page that `gcsfuse stats` shows. Pure. */
#pragma once

#include "base/metrics.h"

/* Appends the figures of `now`, with rates since `before` unless that is NULL. */
void stats_format(GString *out, const struct metrics_summary *now,
                  const struct metrics_summary *before);
