/* The one pool of equal blocks that holds all file data. Blocks are reused rather than freed,
 * since faulting pages in again costs more than filling them; an idle pool gives its memory back
 * to the system. Main loop only.
 *
 * Readers and writers each wait in order of arrival, and neither can starve the other: writers
 * never hold the readers' reserve, and go first for as long as they hold under half of the rest.
 * Read-ahead gets what nobody is waiting for. */
#pragma once

#include <sys/uio.h>

#include "base/task.h"

#define POOL_BLOCK (128 * KIB)

enum pool_use {
    POOL_DEMAND, /* a reader is waiting for the bytes */
    POOL_WRITE,
    POOL_AHEAD
};

struct pool;

struct pool *pool_new(size_t bytes);
/* Every block must have been given back. */
TASK_FN void pool_free(struct pool *pool);

/* Sets who is asked to give back blocks that hold nothing irreplaceable when `use` finds the pool
 * `missing` blocks short. It must not yield. */
void pool_set_evictor(struct pool *pool, void (*evict)(void *, enum pool_use use, size_t missing),
                      void *arg);

/* Blocked readers leave so much to writers even when none is waiting, so that a write finds room
 * however long the reads take. */
void pool_keep_for_writers(struct pool *pool, size_t bytes);

/* Whether writers hold so little that any shortage is the readers' doing. */
bool pool_favours_writers(const struct pool *pool);

/* Takes all `count` blocks or none. A reader does not overtake those that wait. A writer does,
 * since they wait to make room for the writes that are on their way. */
bool pool_try_take(struct pool *pool, enum pool_use use, void **blocks, size_t count);

/* Waits until `pool_try_take` of `count` blocks will succeed, provided that the caller does not
 * yield first. The caller must hold no blocks that only it can give back. 0 or -ECANCELED. */
TASK_FN int pool_wait(struct pool *pool, enum pool_use use, size_t count);

/* The same, but asks `give_up` whenever it is the caller's turn and there is no room. A result
 * other than 0 ends the wait, and is returned. */
TASK_FN int pool_wait_unless(struct pool *pool, enum pool_use use, size_t count,
                             int (*give_up)(void *arg, size_t count), void *arg);

void pool_give(struct pool *pool, void *block);

/* Keeps the blocks of `iov`, each part of which lies within one, from being used again even once
 * they are given back. False, with nothing pinned, unless all are blocks that readers hold. */
bool pool_try_pin(struct pool *pool, const struct iovec *iov, size_t count);
void pool_unpin(struct pool *pool, const struct iovec *iov, size_t count);

/* The most that `use` can hold unless it is kept for writers, and what all uses hold now, in bytes.
 */
size_t pool_capacity(const struct pool *pool, enum pool_use use);
size_t pool_used(const struct pool *pool);

static inline size_t pool_blocks_for(uint64_t bytes)
{
    return (bytes + POOL_BLOCK - 1) / POOL_BLOCK;
}
