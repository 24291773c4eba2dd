#include "write/caching.h"

#include <errno.h>
#include <stdlib.h>

#include "write/content/assemble.h"
#include "write/state.h"

struct copy {
    struct draft *draft;
    struct cache_entry *entry;
    struct map *slice;
};

static struct cache *cache_of(const struct staging *staging)
{
    return staging->read_ahead ? read_ahead_cache(staging->read_ahead) : NULL;
}

static TASK_FN int copy_step(const struct copy *copy, struct extent extent)
{
    struct staging *staging = copy->draft->staging;
    AUTO(map) step = map_slice(copy->slice, extent);
    int result = task_semaphore_acquire(&staging->cache_copies);

    if (result < 0)
        return result;

    /* Aligned, since the cache writes it directly. */
    struct iovec data = {
        aligned_alloc(CACHE_BLOCK, pool_blocks_for(extent_length(extent)) * POOL_BLOCK),
        extent_length(extent)};

    result = data.iov_base ? map_assemble(step, data.iov_base) : -ENOMEM;
    if (result == 0)
        cache_write(copy->entry, &(struct stretch){extent.start, data.iov_len, &data, 1}, free,
                    data.iov_base);
    else
        free(data.iov_base);
    cache_settle(cache_of(staging));
    task_semaphore_release(&staging->cache_copies);
    return result;
}

static TASK_FN int run_copy(void *arg)
{
    g_autofree struct copy *copy = arg;
    struct extent extent = copy->slice->extent;

    for (uint64_t at = extent.start; at < extent.end; at += PREFETCHER_MAX_READ)
        if (copy_step(copy, (struct extent){at, MIN(at + PREFETCHER_MAX_READ, extent.end)}) < 0)
            break;
    copy->draft->caching.waiting -= extent_length(extent);
    map_free(copy->slice);
    cache_entry_unref(copy->entry);
    return 0;
}

/* Takes the whole blocks of a stretch that is all in buffers; at `file_end`, a part of one too. */
static void start_copy(struct draft *draft, const struct map *map, struct extent extent,
                       uint64_t file_end)
{
    struct caching *caching = &draft->caching;

    extent.start += -extent.start % CACHE_BLOCK;
    extent.end -= extent.end == file_end ? 0 : extent.end % CACHE_BLOCK;
    if (extent.start >= extent.end)
        return;
    caching->provisional =
        caching->provisional ?: cache_entry_provisional(cache_of(draft->staging));
    caching->reached = MAX(caching->reached, extent.end);
    caching->waiting += extent_length(extent);

    struct copy copy = {draft, cache_entry_ref(caching->provisional), map_slice(map, extent)};

    task_group_spawn(&caching->copies, run_copy, g_memdup2(&copy, sizeof copy));
}

static void copy_buffers(struct draft *draft, const struct map *map, uint64_t file_end)
{
    uint64_t start = map->extent.start;

    MAP_FOREACH (span, map) {
        if (!span_buffer(span)) {
            start_copy(draft, map, (struct extent){start, span.extent.start}, file_end);
            start = span.extent.end;
        }
    }
    start_copy(draft, map, (struct extent){start, map->extent.end}, file_end);
}

static bool still_holds(const struct map *map, const struct map *slice)
{
    if (slice->extent.end > map->extent.end)
        return false;
    MAP_FOREACH (span, slice) {
        struct span found = map_at(map, span.extent.start);

        if (found.backing != span.backing || found.extent.end < span.extent.end ||
            (span.backing && found.offset != span.offset))
            return false;
    }
    return true;
}

/* A commit keeps its own content to the end, and caching_finish copies that. */
void caching_note_relocation(struct draft *draft, const struct map *before, const struct map *after)
{
    const struct map *committing = draft->committing;

    if (cache_of(draft->staging) && before != committing &&
        span_remote(map_at(after, after->extent.start)) && still_holds(draft->content, before) &&
        (!committing || still_holds(committing, before)))
        copy_buffers(draft, before, committing ? committing->extent.end : UINT64_MAX);
}

static struct cache_entry *take_provisional(struct caching *caching)
{
    caching->reached = 0;
    return g_steal_pointer(&caching->provisional);
}

void caching_note_change(struct draft *draft, uint64_t offset)
{
    AUTO(cache_entry) outdated =
        offset < draft->caching.reached ? take_provisional(&draft->caching) : NULL;

    if (outdated)
        cache_discard(outdated);
}

void caching_keep_pace(struct draft *draft)
{
    struct caching *caching = &draft->caching;

    while (caching->waiting > 2 * draft->staging->part_size &&
           waitq_wait(&caching->copies.changed, FOREVER) == 0)
        continue;
}

void caching_finish(struct draft *draft, const struct map *content, const struct object *replaced,
                    const struct object *made)
{
    struct cache *cache = cache_of(draft->staging);
    AUTO(cache_entry) entry = cache_entry_new(cache, draft->store, made);
    AUTO(cache_entry) dead = replaced && !object_same_version(replaced, made)
                                 ? cache_entry_new(cache, draft->store, replaced)
                                 : NULL;
    bool is_wanted =
        entry && made->size == content->extent.end && made->size <= cache_capacity(cache);

    if (dead)
        cache_discard(dead);
    if (is_wanted)
        copy_buffers(draft, content, content->extent.end);

    AUTO(cache_entry) provisional = take_provisional(&draft->caching);

    task_group_join(&draft->caching.copies);
    if (provisional && is_wanted)
        cache_rekey(provisional, entry);
    else if (provisional)
        cache_discard(provisional);
    if (provisional)
        cache_settle(cache);
}

void caching_end(struct draft *draft)
{
    caching_note_change(draft, 0);
    task_group_cancel(&draft->caching.copies);
    task_group_join(&draft->caching.copies);
}

void draft_cache(struct draft *draft, const struct object *replaced, const struct object *made)
{
    AUTO(map) content = map_slice(draft->content, draft->content->extent);

    caching_finish(draft, content, replaced, made);
}

void staging_note_move(struct staging *staging, struct store *store, const struct object *from,
                       const struct object *to)
{
    AUTO(cache_entry) old = cache_entry_new(cache_of(staging), store, from);
    AUTO(cache_entry) new = cache_entry_new(cache_of(staging), store, to);

    if (old && new && from->size == to->size)
        cache_rekey(old, new);
}
