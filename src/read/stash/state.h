/* Private to read/stash/. */
#pragma once

#include "base/sync.h"
#include "read/stash/stash.h"
#include "read/stash/temp_file.h"

/* Of a granule: one POOL_BLOCK of an object. */
enum granule {
    GRANULE_WANTED,
    GRANULE_COMING,
    GRANULE_STORED,
    GRANULE_PASSED, /* left to its readers */
};

struct stash {
    struct stash_config config;
    struct temp_file *scratch; /* with a disk cache, it only measures that directory */
    GHashTable *entries;
    uint64_t bytes;
    GQueue spent; /* entries that were read or withdrawn, which make room for new ones */
    uint64_t spent_bytes;
    int64_t last_used;
    int64_t measured_at;
    int64_t closed_until;
    struct task_group keeper;
    bool keeping;

    GQueue to_fill;
    struct task_group fillers;
    bool dispatching;
    unsigned steps;     /* requests under way */
    size_t step_memory; /* what they hold of the pool */
    size_t window;      /* what they may hold */
    struct waitq step_ended;
};

/* Counted. */
struct stash_entry {
    struct stash *stash;
    struct store *store;
    struct object *object;
    uint64_t position; /* in scratch space */
    uint64_t read;     /* bytes, some perhaps more than once */
    size_t cursor;     /* no granule before this one is wanted */
    bool dropped;
    GQueue *queue; /* `to_fill`, `spent` or NULL */
    GList link;
    struct waitq changed;
    uint8_t granules[];
};

void stash_entry_unref(struct stash_entry *entry);
DEFINE_AUTO(stash_entry, stash_entry_unref)

/* Moves `entry` to the end of `queue`, or out of any if that is NULL. */
void stash_enqueue(struct stash_entry *entry, GQueue *queue);

/* Begins to fetch what `to_fill` lists, unless that is going on. */
void stash_fill(struct stash *stash);
