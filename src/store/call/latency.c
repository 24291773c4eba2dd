#include "store/call/latency.h"

#include <glib.h>
#include <stdlib.h>

#include "store/call/retry.h"

#define SHORTEST_RACE_DELAY (500 * MILLISECOND)
#define LONGEST_RACE_DELAY (15 * SECOND)
#define LONGEST_STALL MINUTE

void latency_record(struct latency *latency, int64_t delay)
{
    latency->recent[latency->seen++ % LATENCY_SAMPLES] = delay;
}

static int compare_delays(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

int64_t latency_race_delay(const struct latency *latency)
{
    size_t count = MIN(latency->seen, LATENCY_SAMPLES);
    struct latency sorted = *latency;

    /* A first request also has to find the host and shake hands. */
    if (count == 0)
        return 2 * SHORTEST_RACE_DELAY;
    qsort(sorted.recent, count, sizeof *sorted.recent, compare_delays);
    return CLAMP(4 * sorted.recent[count * 95 / 100], SHORTEST_RACE_DELAY, LONGEST_RACE_DELAY);
}

int64_t latency_stall_timeout(const struct latency *latency, unsigned failures)
{
    return retry_doubled(4 * latency_race_delay(latency), failures, LONGEST_STALL);
}
