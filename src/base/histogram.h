/* Counts of values by size, within the bounds that gcsfuse's dashboards name. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BUCKETS 24
#define HISTOGRAM_UNBOUNDED UINT64_MAX

/* The upper bounds of the buckets, in the unit that they are served in. The last is unbounded. */
struct scale {
    uint64_t unit;
    uint64_t bounds[HISTOGRAM_BUCKETS];
};

extern const struct scale scale_microseconds, scale_milliseconds, scale_bytes;

/* Times are kept in microseconds, whatever unit they are served in. */
struct histogram {
    uint64_t count;
    uint64_t sum;
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* not cumulative */
};

void histogram_observe(struct histogram *histogram, const struct scale *scale, uint64_t value);
