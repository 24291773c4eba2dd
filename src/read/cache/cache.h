/* The disk cache, between the prefetcher and the store. Whatever goes wrong with it costs a
 * download, never an error. Main loop only; the disk is used from the thread pool. */
#pragma once

#include "base/pool.h"
#include "read/cache/segment.h"
#include "store/store.h"

struct cache_config {
    const char *dir;
    int64_t max_bytes;         /* negative for no cap */
    const char *include_regex; /* NULL for all; both must compile */
    const char *exclude_regex; /* NULL for none */
    unsigned whole_downloads;  /* objects completed at once after a reader's jump; may be 0 */
};

struct cache;

/* Makes the directory, but does not look through it. Keeps no pointer into `config`. */
TASK_FN struct cache *cache_new(const struct cache_config *config, struct pool *pool,
                                GError **error);
/* Finishes pending writes. No read may be in progress, and the stores must still exist. */
TASK_FN void cache_free(struct cache *cache);

const char *cache_path(const struct cache *cache);
/* The most bytes that it keeps. */
uint64_t cache_capacity(const struct cache *cache);

/* Caches the objects of `store`, which was made from `config`. */
void cache_add_store(struct cache *cache, struct store *store, const struct store_config *config);

/* One object's way into the cache. Counted. */
struct cache_entry;

/* NULL if `cache` is, or if the object is not to be cached. */
struct cache_entry *cache_entry_new(struct cache *cache, struct store *store,
                                    const struct object *object);
/* One for bytes that are not in an object yet, which can be written, rekeyed or discarded. */
struct cache_entry *cache_entry_provisional(struct cache *cache);

/* Both take NULL. */
struct cache_entry *cache_entry_ref(struct cache_entry *entry);
void cache_entry_unref(struct cache_entry *entry);
DEFINE_AUTO(cache_entry, cache_entry_unref)

/* As store_read, for a range laid out as a stretch is. `cached` counts the bytes at its front that
 * came from the disk, and is up to date whenever progress is reported. */
TASK_FN int cache_read(struct cache_entry *entry, const struct store_range *range, size_t *cached);

/* Writes `stretch` in the background, then calls `release`; its bytes must stay until then. */
void cache_write(struct cache_entry *entry, const struct stretch *stretch, GDestroyNotify release,
                 void *arg);

/* The object's bytes have proved wrong: deletes them, and writes no more through `entry`. */
void cache_discard(struct cache_entry *entry);

/* In the background: what `from` holds is the same in `to`, which takes it over. */
void cache_rekey(struct cache_entry *from, const struct cache_entry *to);

/* Waits until all that has been asked for so far is on the disk. Not cancellable. */
TASK_FN void cache_settle(struct cache *cache);

/* What tells the objects of `store`, in the view that the text stands for, from all others. */
char *cache_origin_digest(const struct cache *cache, struct store *store, const char *view);
