/* The ranges that were downloaded and have not been read since. A byte that is downloaded twice is
 * there once, and one that is read twice leaves once, so what leaves is the useful download. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct unread_range {
    uint64_t name_hash;
    int64_t version;
    uint64_t start, end;
};

/* All zeros is empty. */
struct unread {
    GTree *runs; /* disjoint, by file and end */
    GQueue by_age;
    uint64_t forgotten; /* bytes that left for want of room */
};

/* Then forgets the oldest ranges until at most `most` separate ones are left. */
void unread_add(struct unread *unread, struct unread_range range, size_t most);
/* Removes `range`, and returns how many of its bytes were there. */
uint64_t unread_take(struct unread *unread, struct unread_range range, size_t most);
