/* Objects that are fetched whole on a guess, and kept outside the pool: in the disk cache if there
 * is one, and otherwise in scratch space. Whatever goes wrong costs a download, never an error. */
#pragma once

#include "base/pool.h"
#include "read/cache/cache.h"

/* An object up to this size is fetched by one request, which verifies it. */
#define STASH_SMALL_OBJECT (2 * MIB)

struct stash_config {
    struct pool *pool;
    struct cache *cache; /* NULL if there is none */
    const char *temp_dir;
    size_t memory;               /* of the pool, for bytes on their way; a small object's or more */
    unsigned connections;        /* the most to use */
    unsigned *spare_connections; /* shared with read-ahead, which goes first */
};

struct stash;

TASK_FN struct stash *stash_new(const struct stash_config *config);
/* No read may be in progress. */
TASK_FN void stash_free(struct stash *stash);

/* These are described in read/guess.h. */
bool stash_admits(const struct stash *stash, struct store *store, const struct object *object);
bool stash_add(struct stash *stash, struct store *store, const struct object *object);
uint64_t stash_room(struct stash *stash);
TASK_FN void stash_give_way(struct stash *stash);

/* One version of an object in the stash. */
struct stash_entry;

/* Valid until the next yield. NULL if there is none, or if `stash` is NULL. */
struct stash_entry *stash_find(const struct stash *stash, struct store *store,
                               const struct object *object);

/* These three take NULL. */
void stash_withdraw(struct stash_entry *entry);
void stash_drop(struct stash_entry *entry);
/* A reader is getting these bytes, so what has not been requested of them never will be. */
void stash_note_read(struct stash_entry *entry, uint64_t start, uint64_t end);

/* For an object that goes to the disk cache: waits for what is on its way there of these bytes.
 * Returns 0 or -ECANCELED. */
TASK_FN int stash_await(struct stash_entry *entry, uint64_t start, uint64_t end);

/* As store_read, which it calls for what is neither in scratch space nor on its way there. */
TASK_FN int stash_read(struct stash_entry *entry, const struct store_range *range);
