#pragma once

#include <glib.h>
#include <stdint.h>

/* The bytes of a file from `start` up to, but not including, `end`. */
struct extent {
    uint64_t start;
    uint64_t end;
};

static inline uint64_t extent_length(struct extent extent)
{
    return extent.end - extent.start;
}

/* Empty if they have no byte in common. */
static inline struct extent extent_overlap(struct extent a, struct extent b)
{
    uint64_t start = MAX(a.start, b.start);
    uint64_t end = MIN(a.end, b.end);

    return (struct extent){start, MAX(start, end)};
}
