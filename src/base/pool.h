/* The one pool of equal blocks that holds all file data. Blocks are reused rather than freed,
 * since faulting pages in again costs more than filling them; an idle pool gives its memory back
 * to the system. Main loop only. */
#pragma once

#include "base/task.h"

#define POOL_BLOCK (128 * KIB)

/* In order of priority. Each use leaves a reserve for those before it. */
enum pool_use {
    POOL_DEMAND,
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

/* Takes all `count` blocks or none. */
bool pool_try_take(struct pool *pool, enum pool_use use, void **blocks, size_t count);

/* Waits until `pool_try_take` of `count` blocks will succeed, provided that the caller does not
 * yield first. The caller must hold no blocks that only it can give back. 0 or -ECANCELED. */
TASK_FN int pool_wait(struct pool *pool, enum pool_use use, size_t count);

void pool_give(struct pool *pool, void *block);

/* The most that `use` can hold, and what all uses hold now, in bytes. */
size_t pool_capacity(const struct pool *pool, enum pool_use use);
size_t pool_used(const struct pool *pool);

static inline size_t pool_blocks_for(uint64_t bytes)
{
    return (bytes + POOL_BLOCK - 1) / POOL_BLOCK;
}
