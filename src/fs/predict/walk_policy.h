/* Private to fs/: how far to list ahead of a program that descends a tree. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Only this many of the directories that the walker would reach next are considered. */
#define WALK_HORIZON 128

struct walk_tally {
    size_t visits;    /* directories that the walker has listed */
    size_t hits;      /* those among them that had been listed ahead */
    size_t guesses;   /* listings begun ahead of it */
    size_t in_flight; /* those among them that have not arrived */
    unsigned deepest; /* the depth of the deepest visit */
};

void walk_tally_visit(struct walk_tally *tally, unsigned depth);

/* How many more listings may begin now. */
size_t walk_allowance(const struct walk_tally *tally);

/* A walker that keeps to some depth, like `find -maxdepth`, is not led below it. */
bool walk_reaches(const struct walk_tally *tally, unsigned depth);
