#include "base/histogram.h"

#include <stddef.h>

#include "base/units.h"

const struct scale scale_microseconds = {
    1,
    {50,      100,      200,      400,      800,       1500,      3000,      5000,
     10000,   20000,    50000,    100000,   200000,    500000,    1000000,   2000000,
     5000000, 10000000, 20000000, 50000000, 100000000, 200000000, 500000000, HISTOGRAM_UNBOUNDED}};
const struct scale scale_milliseconds = {
    MILLISECOND,
    {1,    2,    5,    10,    20,    50,    100,    200,    400,    800,
     1500, 3000, 5000, 10000, 20000, 50000, 100000, 200000, 500000, HISTOGRAM_UNBOUNDED}};
const struct scale scale_bytes = {1,
                                  {0, 8 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 128 * KIB, 256 * KIB,
                                   512 * KIB, MIB, 2 * MIB, 4 * MIB, 8 * MIB, 16 * MIB, 32 * MIB,
                                   64 * MIB, 128 * MIB, HISTOGRAM_UNBOUNDED}};

void histogram_observe(struct histogram *histogram, const struct scale *scale, uint64_t value)
{
    size_t i = 0;

    while (scale->bounds[i] != HISTOGRAM_UNBOUNDED && value > scale->bounds[i] * scale->unit)
        i++;
    histogram->buckets[i]++;
    histogram->count++;
    histogram->sum += value;
}
