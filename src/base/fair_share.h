/* Equal places that several kinds of task compete for. A place that comes free goes to the kind
 * that holds the fewest, so a crowd of one kind delays another by one turn at most. Within a kind
 * it is first come, first served. */
#pragma once

#include "base/task.h"

#define FAIR_SHARE_KINDS 4

/* Set the first two, and zero the rest. */
struct fair_share {
    unsigned places;
    /* A kind that holds no place gets one more than there are, and so never waits for another
     * kind, whose turns may be long. */
    bool overdraft;

    unsigned held[FAIR_SHARE_KINDS];
    struct waitq waiters[FAIR_SHARE_KINDS];
    unsigned last_served;
};

/* Returns 0 holding a place, or -ECANCELED. */
TASK_FN int fair_share_acquire(struct fair_share *share, unsigned kind);
void fair_share_release(struct fair_share *share, unsigned kind);
