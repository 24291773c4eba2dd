/* Private to fs/: when the lookups beneath a directory are worth a recursive listing. No I/O.
 *
 * The listing is made in rounds of a few pages, each going on where the last stopped. A pass is
 * the rounds from the first name to the last, or to the most that memory allows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SUBTREE_LOOKUPS_PER_ROUND 8
#define SUBTREE_PAGES_PER_ROUND 4

struct subtree_tally {
    unsigned cold;      /* lookups that the bucket answered with a name, since the latest round */
    unsigned turns;     /* those among them that left the subdirectory of the one before */
    uint64_t branch;    /* the subdirectory of the latest */
    int64_t last_cold;  /* its time */
    unsigned hits;      /* lookups that the latest round has answered */
    unsigned doublings; /* of the lookups that a round takes */
    size_t names;       /* in this pass */
    bool pass_over;
};

/* Notes a cold lookup in or beneath the subdirectory `branch`, which is any number but 0. */
void subtree_tally_cold(struct subtree_tally *tally, uint64_t branch, int64_t now);

bool subtree_round_is_due(const struct subtree_tally *tally, int64_t now);

void subtree_tally_round(struct subtree_tally *tally);

/* A round further down has been paid for with the same lookups. */
void subtree_tally_spend(struct subtree_tally *tally);

/* Notes a page of `names`. `room` is the most names in a pass. */
void subtree_tally_page(struct subtree_tally *tally, size_t names, bool is_last, size_t room);

/* What the pass showed has expired, so another may begin. */
void subtree_tally_expire(struct subtree_tally *tally);
