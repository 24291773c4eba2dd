/* The figures of `gcsfuse stats` as JSON, which docs/monitoring.md describes. It passes between
 * releases and to users' scripts, so keys may be added but never changed. */
#pragma once

#include <jansson.h>

#include "base/metrics.h"

/* All that this process has counted. */
json_t *metrics_report(void);

/* The part of a report that a summary holds, and the way back. A missing key reads as 0. */
json_t *metrics_summary_to_json(const struct metrics_summary *summary);
struct metrics_summary metrics_summary_from_json(const json_t *report);
