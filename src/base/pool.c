#include "base/pool.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/sanitizer.h"

/* Enough for the largest request that a blocked reader makes. */
#define DEMAND_RESERVE (2 * MIB / POOL_BLOCK)
#define IDLE_CHECK_MS 5000
/* Blocks become evictable without passing through the pool, so waiters also look by themselves. */
#define EVICTION_RETRY (10 * MILLISECOND)

struct pool {
    char *memory;
    size_t total;
    GPtrArray *free; /* a stack, so that the block most likely to be in cache goes out next */
    unsigned waiting[POOL_AHEAD + 1];
    struct waitq freed;
    void (*evict)(void *, enum pool_use, size_t);
    void *evict_arg;
    uv_timer_t idle_timer;
    bool taken_lately;
};

static void release_if_idle(uv_timer_t *timer)
{
    struct pool *pool = timer->data;

    if (!pool->taken_lately) {
        for (unsigned i = 0; i < pool->free->len; i++)
            madvise(pool->free->pdata[i], POOL_BLOCK, MADV_DONTNEED);
        malloc_trim(0);
        uv_timer_stop(timer);
    }
    pool->taken_lately = false;
}

struct pool *pool_new(size_t bytes)
{
    struct pool *pool = g_new0(struct pool, 1);

    pool->total = bytes / POOL_BLOCK;
    g_assert(pool->total >= 2 * DEMAND_RESERVE);
    pool->memory = mmap(NULL, pool->total * POOL_BLOCK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pool->memory == MAP_FAILED)
        g_error("cannot reserve %zu bytes for buffers: %s", bytes, g_strerror(errno));
    /* Huge pages make the first touch several times cheaper. */
    madvise(pool->memory, pool->total * POOL_BLOCK, MADV_HUGEPAGE);
    ASAN_POISON_MEMORY_REGION(pool->memory, pool->total * POOL_BLOCK);

    pool->free = g_ptr_array_sized_new(pool->total);
    for (size_t i = pool->total; i > 0; i--)
        g_ptr_array_add(pool->free, pool->memory + (i - 1) * POOL_BLOCK);
    uv_timer_init(task_loop(), &pool->idle_timer);
    pool->idle_timer.data = pool;
    return pool;
}

void pool_free(struct pool *pool)
{
    g_assert(pool_used(pool) == 0);
    task_close_handle(&pool->idle_timer);
    ASAN_UNPOISON_MEMORY_REGION(pool->memory, pool->total * POOL_BLOCK);
    munmap(pool->memory, pool->total * POOL_BLOCK);
    g_ptr_array_unref(pool->free);
    g_free(pool);
}

void pool_set_evictor(struct pool *pool, void (*evict)(void *, enum pool_use, size_t), void *arg)
{
    pool->evict = evict;
    pool->evict_arg = arg;
}

static size_t reserve_left_by(const struct pool *pool, enum pool_use use)
{
    if (use == POOL_DEMAND)
        return 0;
    return DEMAND_RESERVE + (use == POOL_AHEAD ? pool->total / 16 : 0);
}

static bool make_room(struct pool *pool, enum pool_use use, size_t count)
{
    size_t needed = count + reserve_left_by(pool, use);

    for (enum pool_use before = POOL_DEMAND; before < use; before++)
        if (pool->waiting[before] > 0)
            return false;
    if (pool->free->len < needed && pool->evict)
        pool->evict(pool->evict_arg, use, needed - pool->free->len);
    return pool->free->len >= needed;
}

static void note_activity(struct pool *pool)
{
    pool->taken_lately = true;
    if (!uv_is_active((uv_handle_t *)&pool->idle_timer))
        uv_timer_start(&pool->idle_timer, release_if_idle, IDLE_CHECK_MS, IDLE_CHECK_MS);
}

bool pool_try_take(struct pool *pool, enum pool_use use, void **blocks, size_t count)
{
    if (!make_room(pool, use, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = g_ptr_array_steal_index(pool->free, pool->free->len - 1);
        ASAN_UNPOISON_MEMORY_REGION(blocks[i], POOL_BLOCK);
    }
    note_activity(pool);
    return true;
}

int pool_wait(struct pool *pool, enum pool_use use, size_t count)
{
    g_assert(count * POOL_BLOCK <= pool_capacity(pool, use));
    if (make_room(pool, use, count))
        return 0;

    int result;

    pool->waiting[use]++;
    do
        result = waitq_wait(&pool->freed, EVICTION_RETRY);
    while (result != -ECANCELED && !make_room(pool, use, count));
    /* Lesser uses may have been standing back for this one alone. */
    if (--pool->waiting[use] == 0)
        waitq_wake_all(&pool->freed);
    return result == -ECANCELED ? result : 0;
}

void pool_give(struct pool *pool, void *block)
{
    ASAN_POISON_MEMORY_REGION(block, POOL_BLOCK);
    g_ptr_array_add(pool->free, block);
    note_activity(pool);
    waitq_wake_all(&pool->freed);
}

size_t pool_capacity(const struct pool *pool, enum pool_use use)
{
    return (pool->total - reserve_left_by(pool, use)) * POOL_BLOCK;
}

size_t pool_used(const struct pool *pool)
{
    return (pool->total - pool->free->len) * POOL_BLOCK;
}
