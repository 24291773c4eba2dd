#include "fs/predict/walk_policy.h"

#include <glib.h>

/* Listing a directory and one inside it is too common to mean a walk. */
#define VISITS_TO_START 3
#define FIRST_GUESSES 8
#define GUESSES_PER_HIT 8
#define MOST_UNUSED 1024
#define MOST_IN_FLIGHT 32

void walk_tally_visit(struct walk_tally *tally, unsigned depth)
{
    tally->visits++;
    tally->deepest = MAX(tally->deepest, depth);
}

size_t walk_allowance(const struct walk_tally *tally)
{
    if (tally->visits < VISITS_TO_START)
        return 0;

    size_t misses = tally->visits - tally->hits;
    /* A miss earns one guess, so that a walker that skipped the first guesses is found again. */
    size_t earned =
        FIRST_GUESSES + GUESSES_PER_HIT * tally->hits + misses - MIN(misses, VISITS_TO_START);
    size_t allowed = MIN(earned, tally->hits + MOST_UNUSED);

    return MIN(allowed - MIN(tally->guesses, allowed), MOST_IN_FLIGHT - tally->in_flight);
}

bool walk_reaches(const struct walk_tally *tally, unsigned depth)
{
    return depth <= tally->deepest;
}
