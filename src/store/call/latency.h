/* Learns how soon one kind of request is answered, and so when one has stalled. Pure. */
#pragma once

#include "base/units.h"

#define LATENCY_SAMPLES 64

/* All zeros has seen nothing. */
struct latency {
    int64_t recent[LATENCY_SAMPLES];
    uint64_t seen;
};

/* `delay` is the time until a reply began. */
void latency_record(struct latency *latency, int64_t delay);

/* How long to wait for a reply before sending a twin: four times the 95th percentile of recent
 * delays, from 500 ms to 15 s. */
int64_t latency_race_delay(const struct latency *latency);

/* How long a reply may stop midway before it is abandoned. It doubles with each of the `failures`
 * that came before, so that a slow link gets through in the end. */
int64_t latency_stall_timeout(const struct latency *latency, unsigned failures);
