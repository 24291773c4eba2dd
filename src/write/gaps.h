/* Where writes to a draft have failed, and nothing has been written since. Does no I/O. */
#pragma once

#include "write/content/map.h"

/* All zeros has none. */
struct gaps {
    struct map *map; /* a hole wherever all is well; NULL if that is everywhere */
    int error;       /* of the latest write that left one; 0 if there are none */
};

void gaps_add(struct gaps *gaps, struct extent failed, int error);
void gaps_remove(struct gaps *gaps, struct extent mended);

static inline void gaps_truncate(struct gaps *gaps, uint64_t size)
{
    gaps_remove(gaps, (struct extent){size, UINT64_MAX});
}
