/* Downloads the rest of an object of which a reader wanted a part. */
#include "base/crc32c.h"
#include "base/log.h"
#include "read/cache/state.h"

#define MAX_WAITING 64

/* Of read-ahead's memory, one step takes at most this fraction. */
#define STEP_SHARE 16

struct step {
    struct pool *pool;
    size_t count;
    void *blocks[MAX_STEP_BLOCKS];
    struct iovec iov[MAX_STEP_BLOCKS];
};

static void step_free(void *arg)
{
    struct step *step = arg;

    for (size_t i = 0; i < step->count; i++)
        pool_give(step->pool, step->blocks[i]);
    g_free(step);
}

int cache_take_step(struct cache_entry *entry, uint64_t offset, size_t length, bool wait,
                    uint32_t *crc)
{
    struct pool *pool = entry->cache->pool;
    size_t count = pool_blocks_for(length);
    struct step *step = g_new0(struct step, 1);
    struct store_range range = {entry->object, offset, step->iov, count};
    size_t cached = 0;
    int result = 0;

    while (result == 0 && !pool_try_take(pool, POOL_AHEAD, step->blocks, count))
        result = pool_wait(pool, POOL_AHEAD, count);
    step->pool = pool;
    step->count = result == 0 ? count : 0;
    for (size_t i = 0; i < step->count; i++)
        step->iov[i] = (struct iovec){step->blocks[i], MIN(POOL_BLOCK, length - i * POOL_BLOCK)};
    if (result == 0)
        result = cache_read(entry, &range, &cached);
    if (result == 0)
        *crc = crc32c_extend_iov(*crc, step->iov, count);
    if (result == 0 && cached < length)
        cache_write(entry, &(struct stretch){offset, length, step->iov, count}, step_free, step);
    else
        step_free(step);
    if (wait)
        cache_settle(entry->cache);
    return result;
}

int cache_check_steps(struct cache_entry *entry, uint32_t crc)
{
    if (!entry->object->has_crc32c || crc == entry->object->crc32c)
        return 0;
    log_warning("cache %s: the bytes received do not match the object's CRC32C",
                entry->object->name);
    cache_discard(entry);
    return -EIO;
}

static TASK_FN void download(struct cache_entry *entry)
{
    const struct object *object = entry->object;
    size_t share = pool_capacity(entry->cache->pool, POOL_AHEAD) / STEP_SHARE;
    size_t stride = CLAMP(share / POOL_BLOCK, 1, MAX_STEP_BLOCKS) * POOL_BLOCK;
    uint32_t crc = 0;

    for (uint64_t offset = 0; offset < object->size; offset += stride)
        if (entry->discarded ||
            cache_take_step(entry, offset, MIN(stride, object->size - offset), false, &crc) < 0)
            return;
    cache_check_steps(entry, crc);
}

static TASK_FN int run_completion(void *arg)
{
    struct cache_entry *entry = arg;
    struct cache *cache = entry->cache;

    if (task_semaphore_acquire(&cache->completion_turns) == 0) {
        download(entry);
        task_semaphore_release(&cache->completion_turns);
    }
    g_queue_remove(&cache->to_complete, entry);
    cache_entry_unref(entry);
    return 0;
}

static int compare_keys(const void *a, const void *b)
{
    const struct cache_entry *left = a;
    const struct cache_entry *right = b;

    return memcmp(&left->key, &right->key, sizeof left->key);
}

void cache_complete(struct cache_entry *entry)
{
    struct cache *cache = entry->cache;

    if (!cache->completes || entry->completing || entry->object->unfinalized ||
        entry->object->size > (uint64_t)cache->cap || cache->to_complete.length >= MAX_WAITING ||
        g_queue_find_custom(&cache->to_complete, entry, compare_keys))
        return;
    entry->completing = true;
    g_queue_push_tail(&cache->to_complete, cache_entry_ref(entry));
    task_group_spawn(&cache->completions, run_completion, entry);
}
