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

    /* See fill.h. */
    unsigned steps_filling;
    size_t bytes_filling;
    struct waitq step_filled;
    uint64_t bytes_read_seen;
    int64_t reader_seen_at;
};

struct cache_entry {
    struct cache *cache;
    struct store *store;
    struct object *object; /* NULL if it is provisional */
    struct cache_key key;
    uint64_t reached; /* the furthest end of a range asked for, or written provisionally */
    bool completing;
    bool discarded;
};

/* Evicts down to the cap, in the background. */
void cache_trim(struct cache *cache);

/* Downloads what the cache lacks of the object, in the background. */
void cache_complete(struct cache_entry *entry);

/* Brings at most a step of the object into the cache, through read-ahead's blocks, and extends
 * `crc` by it. Returns once it is on the disk, if it is to `wait`. */
#define MAX_STEP_BLOCKS (2 * SEGMENT_SIZE / POOL_BLOCK)
TASK_FN int cache_take_step(struct cache_entry *entry, uint64_t offset, size_t length, bool wait,
                            uint32_t *crc);
/* Compares the checksum of all of its steps. If that is wrong, discards the object and gives -EIO.
 */
int cache_check_steps(struct cache_entry *entry, uint32_t crc);
