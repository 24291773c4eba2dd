#include "base/fair_share.h"

static bool has_place_for(const struct fair_share *share, unsigned kind)
{
    unsigned taken = 0;

    for (unsigned i = 0; i < FAIR_SHARE_KINDS; i++)
        taken += share->held[i];
    return taken < share->places || (share->overdraft && share->held[kind] == 0);
}

int fair_share_acquire(struct fair_share *share, unsigned kind)
{
    if (!has_place_for(share, kind))
        return waitq_wait(&share->waiters[kind], FOREVER);
    share->held[kind]++;
    return 0;
}

/* Kinds that hold equally few take turns. FAIR_SHARE_KINDS if nobody waits. */
static unsigned neediest(const struct fair_share *share)
{
    unsigned best = FAIR_SHARE_KINDS;

    for (unsigned step = 1; step <= FAIR_SHARE_KINDS; step++) {
        unsigned kind = (share->last_served + step) % FAIR_SHARE_KINDS;

        if (share->waiters[kind].waiters.length > 0 &&
            (best == FAIR_SHARE_KINDS || share->held[kind] < share->held[best]))
            best = kind;
    }
    return best;
}

void fair_share_release(struct fair_share *share, unsigned kind)
{
    share->held[kind]--;

    unsigned next = neediest(share);

    if (next == FAIR_SHARE_KINDS || !has_place_for(share, next))
        return;
    share->held[next]++;
    share->last_served = next;
    waitq_wake_one(&share->waiters[next]);
}
