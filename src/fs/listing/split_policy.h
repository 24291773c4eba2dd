/* Private to fs/: where to cut the rest of a long listing into ranges. No I/O. */
#pragma once

#include <glib.h>

/* What a listing has cost and found so far. */
struct split_tally {
    size_t requests; /* made or planned */
    size_t entries;
    size_t fullest_page;
};

/* How many cuts may be made now. Wrong guesses use up what full pages earn, so a listing costs at
 * most about twice the requests of one that only follows tokens. */
unsigned split_allowance(const struct split_tally *tally);

/* How many pages may be fetched or held ahead of a reader that has taken `taken`. */
unsigned split_window(size_t taken);

/* Guesses from `names`, one sorted page, how the names after it are spread. Returns up to `most`
 * rising strings, after the last name and before `end` (NULL for no end), with about two such
 * pages between neighbours. All the names share their first `skip` bytes, and so does each cut,
 * which has no "/" after them. */
GPtrArray *split_cuts(const GPtrArray *names, size_t skip, const char *end, unsigned most);
