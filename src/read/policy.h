/* Decides, from the reads of one file, what to fetch ahead and what to let go. It does no I/O.
 *
 * Threads, mmap and columnar readers interleave, so reads are sorted into streams, each moving
 * forward through the file. A jump begins a new stream, and streams that begin at equal distances
 * make a stride. */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "read/extent.h"

#define POLICY_MAX_WINDOW (128 * MIB)
#define POLICY_MAX_RANGE (8 * MIB)
/* A reader that has been away for this long is not expected back soon. */
#define POLICY_IDLE_TIME SECOND

struct policy_actions {
    /* Asks for one request's worth of bytes, some of which may be there already. If it is
     * refused, a later read asks again. */
    bool (*fetch)(void *arg, struct extent range);
    /* Says that exactly `range` will soon be fetched, so that its request can go out before
     * there is memory for it. If it is refused, a later read says so again. */
    bool (*announce)(void *arg, struct extent range);
    /* No read is expected in `range` any more. */
    void (*drop)(void *arg, struct extent range);
    void *arg;
};

/* What one stream or stride may use. */
struct share {
    uint64_t bytes;
    unsigned connections; /* at least 1 */
    uint64_t lead;        /* bytes that may be announced beyond those */
    int64_t horizon; /* a window need last its reader no longer than this; 0 for no such limit */
};

struct policy_read {
    struct extent extent; /* not empty; the caller fetches it */
    int64_t time;
    bool missed;  /* some of it had not been requested, or was no longer held */
    bool starved; /* some of it has yet to arrive */
    struct share share;
};

struct policy;

struct policy *policy_new(uint64_t file_size, const struct policy_actions *actions);
void policy_free(struct policy *policy);

void policy_grow(struct policy *policy, uint64_t file_size);

void policy_observe(struct policy *policy, const struct policy_read *read);

/* How many streams and strides want a share of memory. */
unsigned policy_shares(const struct policy *policy);
