/* Bringing whole objects into the disk cache on request, and keeping them there. */
#pragma once

#include "read/cache/cache.h"

/* In bytes of an object. */
struct cache_holding {
    uint64_t cached;
    uint64_t pinned;
};

TASK_FN struct cache_holding cache_holding(struct cache_entry *entry);

/* Downloads what the cache lacks, side by side with other objects over at most `connections`, and
 * over fewer while programs are reading. Adds to `*progress` each stretch that is in the cache.
 * Fails as store_read does, or with -ENOSPC if the cache has not kept it all. */
TASK_FN int cache_fill(struct cache_entry *entry, unsigned connections, uint64_t *progress);

/* Keeps what is cached of it from eviction, or lets it go again. */
TASK_FN void cache_pin(struct cache_entry *entry, bool pinned);

/* About how much of the disk an object takes. */
uint64_t cache_footprint(uint64_t size);

struct cache_room {
    uint64_t under_cap; /* less what is pinned; SPACE_UNLIMITED without a cap */
    uint64_t on_disk;   /* that is free */
};

TASK_FN struct cache_room cache_room(struct cache *cache);
