/* Reads one version of an object, fetching ahead of its readers. */
#pragma once

#include "base/pool.h"
#include "store/store.h"

#define PREFETCHER_MAX_READ (1 * MIB)
/* The first read of an object up to this size fetches all of it. */
#define PREFETCHER_SMALL_OBJECT (2 * MIB)
#define HEAD_START_LIFETIME (10 * SECOND)

/* What the prefetchers of a process share: read-ahead's part of the pool and of the connections. */
struct read_ahead;
struct cache;

struct read_ahead *read_ahead_new(struct pool *pool, unsigned connections);
/* Reads go through `cache`, which is freed after `shared`. */
void read_ahead_use_cache(struct read_ahead *shared, struct cache *cache);
struct cache *read_ahead_cache(const struct read_ahead *shared);
/* Every prefetcher must have been freed. Waits for their cancelled requests to end. */
TASK_FN void read_ahead_free(struct read_ahead *shared);

/* Lowers the memory that is divided among the files being read. */
void read_ahead_limit(struct read_ahead *shared, size_t bytes);

/* For the pool's evictor: gives back up to `missing` blocks that readers are least likely to want,
 * and returns how many. */
size_t read_ahead_evict(struct read_ahead *shared, enum pool_use use, size_t missing);

/* Fetches a small object, or the start of a large one, for the next prefetcher of that version
 * to take over. It is dropped HEAD_START_LIFETIME after the last such call. False if read-ahead has
 * no room for it. */
bool read_ahead_start_file(struct read_ahead *shared, struct store *store,
                           const struct object *object);

struct tally;
struct prefetcher;

/* Sends nothing, and takes a reference to `object`. */
struct prefetcher *prefetcher_new(struct read_ahead *shared, struct store *store,
                                  const struct object *object);
/* No read may be in progress. Cancels every request; buffers return to the pool as they end. */
void prefetcher_free(struct prefetcher *prefetcher);

/* For one that follows another of the same object, whose bytes the reader may have had already. */
void prefetcher_carry_on(struct prefetcher *prefetcher);
/* Whether such a successor would fail to know that the object is damaged. */
bool prefetcher_has_found_damage(const struct prefetcher *prefetcher);

/* Takes `grown`, the same version at a larger size, for its object. Reads may be in progress. */
void prefetcher_grow(struct prefetcher *prefetcher, const struct object *grown);

/* Of the bytes delivered. NULL before the first, and if the object has no checksum. */
const struct tally *prefetcher_tally(const struct prefetcher *prefetcher);

/* Receives bytes that are valid only during the call. Must not yield. */
typedef void deliver_fn(void *arg, const struct iovec *iov, size_t count);

/* Calls `deliver` once with the `size` bytes at `offset`, or those before the object's end, and
 * returns 0. Does not yield if they have arrived. Any number of tasks may read at once. Fails as
 * store_read does, or with -EBADMSG, from then on, once the bytes delivered are seen not to match
 * the object's checksum. */
TASK_FN int prefetcher_read(struct prefetcher *prefetcher, uint64_t offset, size_t size,
                            deliver_fn *deliver, void *arg);
