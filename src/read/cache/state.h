/* Private to read/cache/. */
#pragma once

#include "base/sync.h"
#include "read/cache/cache.h"
#include "read/cache/space.h"

struct cache {
    char *path;
    int64_t cap;
    GRegex *include;
    GRegex *exclude;
    GHashTable *origins; /* from a store to where its objects are */
    struct pool *pool;

    struct space *space;
    GQueue changes; /* made in order, by one task, which leaves the other threads to readers */
    struct task_group writer;
    bool writing;
    int last_error;

    GQueue to_complete; /* struct cache_entry, including those in progress */
    struct task_semaphore completion_turns;
    bool completes;
    struct task_group completions;
};

struct cache_entry {
    struct cache *cache;
    struct store *store;
    struct object *object;
    struct cache_key key;
    uint64_t reached; /* the furthest end of a range asked for */
    bool completing;
    bool discarded;
};

/* Evicts down to the cap, in the background. */
void cache_trim(struct cache *cache);

/* Downloads what the cache lacks of the object, in the background. */
void cache_complete(struct cache_entry *entry);
