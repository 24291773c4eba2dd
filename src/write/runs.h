/* The stretches of a file that were written lately and have not been sent. Several are followed,
 * since threads write side by side, the kernel reorders, and programs go back to patch a header.
 * One that is forgotten merely waits for the commit. Does no I/O. */
#pragma once

#include <stdbool.h>

#include "read/extent.h"

#define RUNS_MAX 16

/* All zeros is none. */
struct runs {
    unsigned count;
    struct extent *items; /* the latest written last; on the heap, as most open files have none */
};

/* Forgets them all, and frees their memory. */
void runs_clear(struct runs *runs);

void runs_add(struct runs *runs, struct extent written);

/* Forgets what lies past `size`. */
void runs_truncate(struct runs *runs, uint64_t size);

bool runs_reach(const struct runs *runs, uint64_t length);

/* Takes `length` bytes off the front of a run that has as many. */
bool runs_take(struct runs *runs, uint64_t length, struct extent *taken);

/* The run that ends at `end`, or an empty extent. */
struct extent runs_ending_at(const struct runs *runs, uint64_t end);

/* The end of the run that holds `position`, or `position` itself. */
uint64_t runs_end_from(const struct runs *runs, uint64_t position);
