#include "fs/predict/subtree_policy.h"

#include <glib.h>

#include "base/units.h"

/* Going from one directory to a second is too common to mean anything. */
#define FEWEST_TURNS 2
#define MOST_DOUBLINGS 10
#define LONG_PAUSE (5 * SECOND)

void subtree_tally_spend(struct subtree_tally *tally)
{
    tally->cold = tally->turns = 0;
    tally->branch = 0;
}

void subtree_tally_cold(struct subtree_tally *tally, uint64_t branch, int64_t now)
{
    if (now - tally->last_cold > LONG_PAUSE)
        subtree_tally_spend(tally);
    tally->cold++;
    tally->turns += tally->branch && tally->branch != branch;
    tally->branch = branch;
    tally->last_cold = now;
}

/* A round that has saved as many lookups as the first one takes ends the back-off. */
static unsigned doublings_now(const struct subtree_tally *tally)
{
    return tally->hits >= SUBTREE_LOOKUPS_PER_ROUND ? 0 : tally->doublings;
}

bool subtree_round_is_due(const struct subtree_tally *tally, int64_t now)
{
    return !tally->pass_over && now - tally->last_cold <= LONG_PAUSE &&
           tally->turns >= FEWEST_TURNS &&
           tally->cold >= (unsigned)SUBTREE_LOOKUPS_PER_ROUND << doublings_now(tally);
}

void subtree_tally_round(struct subtree_tally *tally)
{
    tally->doublings = MIN(doublings_now(tally) + 1, MOST_DOUBLINGS);
    tally->hits = 0;
    subtree_tally_spend(tally);
}

void subtree_tally_page(struct subtree_tally *tally, size_t names, bool is_last, size_t room)
{
    tally->names += names;
    tally->pass_over = is_last || tally->names >= room;
}

void subtree_tally_expire(struct subtree_tally *tally)
{
    tally->names = 0;
    tally->pass_over = false;
    subtree_tally_spend(tally);
}
