/* Makes changes to the cache in the background, in the order in which they were asked for. */
#include <errno.h>

#include "base/log.h"
#include "read/cache/state.h"

/* Leaves the lock to other mounts between the steps of a long trim. */
#define TRIM_PAUSE (10 * MILLISECOND)

struct change {
    int (*make)(void *change); /* on the thread pool; NULL for one that only marks a place */
    struct space *space;
    struct cache_key key;
    struct cache_key new_key;
    struct stretch stretch;
    uint64_t object_size;
    GDestroyNotify release;
    void *arg;
};

static int make_write(void *arg)
{
    const struct change *change = arg;

    return space_store(change->space, &change->key, &change->stretch);
}

static int make_removal(void *arg)
{
    const struct change *change = arg;

    return space_remove(change->space, &change->key, change->object_size);
}

static int make_rekey(void *arg)
{
    const struct change *change = arg;

    return space_rekey(change->space, &change->key, &change->new_key, change->object_size);
}

static int make_trim(void *arg)
{
    return space_trim(((struct change *)arg)->space);
}

static void log_if_new(struct cache *cache, int result)
{
    if (result == 0 || result == -EAGAIN || result == cache->last_error)
        return;
    cache->last_error = result;
    log_warning("cannot write to the cache in %s: %s; reads go on without being cached",
                cache->path,
                result == -EBUSY ? "another mount holds its lock" : g_strerror(-result));
}

/* Cancelling it ends only a trim. */
static TASK_FN int run_writer(void *arg)
{
    struct cache *cache = arg;
    struct change *change;

    while ((change = g_queue_pop_head(&cache->changes))) {
        int result = change->make ? task_offload(change->make, change) : 0;

        log_if_new(cache, result);
        if (change->make == make_trim && result == -EAGAIN && task_sleep(TRIM_PAUSE) == 0)
            cache_trim(cache);
        if (change->release)
            change->release(change->arg);
        stretch_clear(&change->stretch);
        g_free(change);
    }
    cache->writing = false;
    return 0;
}

static void enqueue(struct cache *cache, struct change change)
{
    change.space = cache->space;
    g_queue_push_tail(&cache->changes, g_memdup2(&change, sizeof change));
    if (!cache->writing)
        task_group_spawn(&cache->writer, run_writer, cache);
    cache->writing = true;
}

void cache_write(struct cache_entry *entry, const struct stretch *stretch, GDestroyNotify release,
                 void *arg)
{
    if (entry->discarded || stretch->length == 0) {
        release(arg);
        return;
    }
    if (!entry->object)
        entry->reached = MAX(entry->reached, stretch->offset + stretch->length);
    enqueue(entry->cache, (struct change){.make = make_write,
                                          .key = entry->key,
                                          .stretch = stretch_slice(stretch, 0, stretch->length),
                                          .release = release,
                                          .arg = arg});
}

void cache_discard(struct cache_entry *entry)
{
    entry->discarded = true;
    for (GList *link = entry->cache->to_complete.head; link; link = link->next) {
        struct cache_entry *other = link->data;

        other->discarded |= memcmp(&other->key, &entry->key, sizeof entry->key) == 0;
    }
    enqueue(entry->cache,
            (struct change){.make = make_removal,
                            .key = entry->key,
                            .object_size = entry->object ? entry->object->size : entry->reached});
}

void cache_trim(struct cache *cache)
{
    enqueue(cache, (struct change){.make = make_trim});
}

void cache_rekey(struct cache_entry *from, const struct cache_entry *to)
{
    if (!from->discarded && memcmp(&from->key, &to->key, sizeof to->key) != 0)
        enqueue(from->cache, (struct change){.make = make_rekey,
                                             .key = from->key,
                                             .new_key = to->key,
                                             .object_size = to->object->size});
}

static void wake(void *waiter)
{
    waitq_wake_all(waiter);
}

void cache_settle(struct cache *cache)
{
    struct waitq reached = {0};

    enqueue(cache, (struct change){.release = wake, .arg = &reached});
    waitq_wait_uncancellable(&reached);
}
