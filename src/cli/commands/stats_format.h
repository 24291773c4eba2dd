/* The page that `gcsfuse stats` shows. Pure. */
#pragma once

#include "base/metrics_json.h"

/* Appends the figures of `report`, with rates since `before` unless that is NULL. An older daemon's
 * report has only its summary. Files are named with their bucket unless that is `bucket`. */
void stats_format(GString *out, const json_t *report, const struct metrics_summary *before,
                  const char *bucket);

/* Cuts `page` so that its top stays on a screen of `rows` lines. */
void stats_fit(GString *page, unsigned rows);
