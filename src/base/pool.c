#include "base/pool.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/sanitizer.h"

/* Enough for the largest request that a blocked reader makes. */
#define DEMAND_RESERVE (2 * MIB / POOL_BLOCK)
#define IDLE_CHECK_MS 5000
/* Blocks become evictable without passing through the pool, so the first in line also polls. */
#define EVICTION_RETRY (10 * MILLISECOND)

struct waiter {
    size_t count;
    struct waitq turn;
    GList link;
};

struct user {
    size_t held;
    GQueue waiters;
    /* The last to leave the queue, which may overtake it until the next in line has run. */
    const struct task *served;
};

struct pins {
    uint16_t count;
    bool given; /* back, while it was pinned */
};

struct pool {
    char *memory;
    size_t total;
    GPtrArray *free;   /* a stack, so that the block most likely to be in cache goes out next */
    struct pins *pins; /* for each block */
    uint8_t *uses;     /* enum pool_use, for each block that is out */
    struct user users[POOL_AHEAD + 1];
    size_t kept_for_writers;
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

    pool->uses = g_new(uint8_t, pool->total);
    pool->pins = g_new0(struct pins, pool->total);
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
    g_free(pool->uses);
    g_free(pool->pins);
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

void pool_keep_for_writers(struct pool *pool, size_t bytes)
{
    pool->kept_for_writers = pool_blocks_for(bytes);
}

bool pool_favours_writers(const struct pool *pool)
{
    return pool->users[POOL_WRITE].held < (pool->total - DEMAND_RESERVE) / 2;
}

static struct waiter *first_waiter(const struct pool *pool, enum pool_use use)
{
    const GList *first = pool->users[use].waiters.head;

    return first ? first->data : NULL;
}

static size_t excess(size_t amount, size_t allowed)
{
    return amount - MIN(amount, allowed);
}

/* The most that blocked readers may hold now. */
static size_t demand_ceiling(const struct pool *pool)
{
    const struct waiter *writer = first_waiter(pool, POOL_WRITE);
    size_t wanted = MAX(pool->kept_for_writers, writer ? writer->count : 0);
    size_t owed = pool_favours_writers(pool) ? wanted : 0;

    return MAX(excess(pool->total, pool->users[POOL_WRITE].held + owed), DEMAND_RESERVE);
}

/* How many blocks must come back before `use` can have `count`. */
static size_t shortfall(const struct pool *pool, enum pool_use use, size_t count)
{
    size_t demanded = pool->users[POOL_DEMAND].held;

    switch (use) {
    case POOL_DEMAND:
        return MAX(excess(count, pool->free->len), excess(demanded + count, demand_ceiling(pool)));
    case POOL_WRITE:
        return excess(count + excess(DEMAND_RESERVE, demanded), pool->free->len);
    default:
        return excess(count + reserve_left_by(pool, use), pool->free->len);
    }
}

static bool stands_back(const struct pool *pool, enum pool_use use)
{
    bool reader_waits = first_waiter(pool, POOL_DEMAND) != NULL;

    if (use == POOL_AHEAD)
        return reader_waits || first_waiter(pool, POOL_WRITE);
    return use == POOL_WRITE && reader_waits && !pool_favours_writers(pool);
}

static bool make_room(struct pool *pool, enum pool_use use, size_t count)
{
    size_t missing = shortfall(pool, use, count);

    if (stands_back(pool, use))
        return false;
    if (missing > 0 && pool->evict)
        pool->evict(pool->evict_arg, use, missing);
    return missing == 0 || shortfall(pool, use, count) == 0;
}

static bool would_overtake(const struct pool *pool, enum pool_use use)
{
    const struct task *served = pool->users[use].served;

    return first_waiter(pool, use) && (!served || served != task_self());
}

static void wake_first_waiters(struct pool *pool)
{
    for (enum pool_use use = POOL_DEMAND; use <= POOL_AHEAD; use++)
        if (first_waiter(pool, use))
            waitq_wake_all(&first_waiter(pool, use)->turn);
}

static size_t index_of(const struct pool *pool, const char *block)
{
    return (block - pool->memory) / POOL_BLOCK;
}

static void note_activity(struct pool *pool)
{
    pool->taken_lately = true;
    if (!uv_is_active((uv_handle_t *)&pool->idle_timer))
        uv_timer_start(&pool->idle_timer, release_if_idle, IDLE_CHECK_MS, IDLE_CHECK_MS);
}

bool pool_try_take(struct pool *pool, enum pool_use use, void **blocks, size_t count)
{
    if ((use == POOL_DEMAND && would_overtake(pool, use)) || !make_room(pool, use, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = g_ptr_array_steal_index(pool->free, pool->free->len - 1);
        pool->uses[index_of(pool, blocks[i])] = use;
        ASAN_UNPOISON_MEMORY_REGION(blocks[i], POOL_BLOCK);
    }
    pool->users[use].held += count;
    note_activity(pool);
    return true;
}

int pool_wait_unless(struct pool *pool, enum pool_use use, size_t count,
                     int (*give_up)(void *, size_t), void *arg)
{
    struct user *user = &pool->users[use];
    struct waiter waiter = {.count = count, .link.data = &waiter};
    int result = 0;

    g_assert(count * POOL_BLOCK <= pool_capacity(pool, use));
    g_queue_push_tail_link(&user->waiters, &waiter.link);
    while (result == 0) {
        bool is_first = first_waiter(pool, use) == &waiter;

        if (is_first)
            user->served = NULL;
        if (is_first && make_room(pool, use, count))
            break;
        result = is_first && give_up ? give_up(arg, count) : 0;
        if (result == 0 &&
            waitq_wait(&waiter.turn, is_first ? EVICTION_RETRY : FOREVER) == -ECANCELED)
            result = -ECANCELED;
    }
    g_queue_unlink(&user->waiters, &waiter.link);
    user->served = result == 0 ? task_self() : NULL;
    wake_first_waiters(pool);
    return result;
}

int pool_wait(struct pool *pool, enum pool_use use, size_t count)
{
    return pool_wait_unless(pool, use, count, NULL, NULL);
}

void pool_give(struct pool *pool, void *block)
{
    struct pins *pins = &pool->pins[index_of(pool, block)];

    pins->given = pins->count > 0;
    if (pins->given)
        return;
    ASAN_POISON_MEMORY_REGION(block, POOL_BLOCK);
    pool->users[pool->uses[index_of(pool, block)]].held--;
    g_ptr_array_add(pool->free, block);
    note_activity(pool);
    wake_first_waiters(pool);
}

static bool is_a_readers(const struct pool *pool, const char *address)
{
    return (uintptr_t)address - (uintptr_t)pool->memory < pool->total * POOL_BLOCK &&
           pool->uses[index_of(pool, address)] != POOL_WRITE;
}

bool pool_try_pin(struct pool *pool, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_a_readers(pool, iov[i].iov_base))
            return false;
    for (size_t i = 0; i < count; i++)
        pool->pins[index_of(pool, iov[i].iov_base)].count++;
    return true;
}

void pool_unpin(struct pool *pool, const struct iovec *iov, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t index = index_of(pool, iov[i].iov_base);

        if (--pool->pins[index].count == 0 && pool->pins[index].given)
            pool_give(pool, pool->memory + index * POOL_BLOCK);
    }
}

size_t pool_capacity(const struct pool *pool, enum pool_use use)
{
    return (pool->total - reserve_left_by(pool, use)) * POOL_BLOCK;
}

size_t pool_used(const struct pool *pool)
{
    return (pool->total - pool->free->len) * POOL_BLOCK;
}
