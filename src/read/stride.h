/* The policy for runs of one length that begin at equal distances, forward or backward. */
#pragma once

#include "read/policy.h"

struct stride {
    int64_t step;       /* 0 for no stride */
    uint64_t latest;    /* the start of the run being read */
    uint64_t length;    /* of a run */
    unsigned streak;    /* how many runs to keep ahead */
    unsigned requested; /* how many of them have been */
};

/* The run at `offset` is the third to be `step` after another. */
void stride_begin(struct stride *stride, uint64_t offset, int64_t step, uint64_t length);

bool stride_expects(const struct stride *stride, uint64_t offset);

/* Moves on to the expected run. The one before it turned out to have `length` bytes. */
void stride_advance(struct stride *stride, uint64_t length, bool missed);

/* Requests the coming runs. False if a run is too long to fetch as one range within `share`. */
bool stride_fetch_ahead(struct stride *stride, uint64_t share, uint64_t file_size,
                        const struct policy_actions *actions);

/* Drops the coming runs and ends the stride. */
void stride_abandon(struct stride *stride, uint64_t file_size,
                    const struct policy_actions *actions);
