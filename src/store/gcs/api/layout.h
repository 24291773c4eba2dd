/* Remembers what kind of bucket this is. Concurrent callers share one lookup, and a failed one is
 * not remembered. */
#pragma once

#include "base/sync.h"

/* All zeros is a flat bucket. */
struct layout {
    bool has_folders;
    bool zonal;
    char location[64]; /* its zone, if it has one; empty if unknown */
};

/* Records where the service says the bucket is. `only_place` is the place that its custom
 * placement names, if it names just one. Any of them may be NULL. */
void layout_locate(struct layout *layout, const char *type, const char *location,
                   const char *only_place);

/* Set `fetch` and `arg`, and leave the rest zero. */
struct layout_cache {
    /* Returns 0 or a negative errno, and must not retry for ever. */
    TASK_FN int (*fetch)(void *arg, struct layout *layout);
    void *arg;

    struct layout layout;
    bool known;
    bool fetching;
    int64_t next_refresh;
    int64_t next_peek;
    int64_t peek_interval;
    struct waitq fetched;
    struct task_group lookups;
};

/* Starts a lookup if one is needed, and does not wait for it. */
void layout_prefetch(struct layout_cache *cache);

/* Gives the layout, or a flat one if the lookup fails. Returns 0 or -ECANCELED. */
TASK_FN int layout_get(struct layout_cache *cache, struct layout *layout);

/* For a read: what is known, without waiting. Now and then it starts a lookup if one is needed. */
struct layout layout_peek(struct layout_cache *cache);

/* Waits for a lookup in progress, but no longer than `patience`. */
TASK_FN void layout_await(struct layout_cache *cache, int64_t patience);

/* For a change: as layout_get, but after a lookup that failed, a burst of changes makes no more. */
TASK_FN int layout_refresh(struct layout_cache *cache);

/* Cancels any lookup and waits for it to end. */
TASK_FN void layout_cache_clear(struct layout_cache *cache);
