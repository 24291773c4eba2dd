#include "write/content/remote.h"

#include <errno.h>

#include "base/log.h"
#include "read/tally.h"

static void leave_queue(struct remote *remote)
{
    if (g_steal_pointer(&remote->link.data))
        g_queue_unlink(&remote->staging->prefetching, &remote->link);
}

static void destroy(struct backing *backing)
{
    struct remote *remote = (struct remote *)backing;

    leave_queue(remote);
    g_clear_pointer(&remote->prefetcher, prefetcher_free);
    g_clear_pointer(&remote->downloaded, tally_unref);
    if (remote->owned)
        staging_discard(remote->staging, remote->store, remote->object);
    if (remote->role != REMOTE_FILE)
        store_release_scratch(remote->store);
    object_unref(remote->object);
    g_free(remote);
}

struct remote *remote_new(struct staging *staging, struct store *store, const struct object *object,
                          enum remote_role role)
{
    struct remote *remote = g_new(struct remote, 1);

    *remote = (struct remote){
        .backing = {BACKING_REMOTE, 1, destroy},
        .staging = staging,
        .store = store,
        .object = object_ref(object),
        .role = role,
        .owned = role != REMOTE_FILE,
    };
    if (role != REMOTE_FILE)
        store_hold_scratch(store);
    return remote;
}

bool remote_is(const struct remote *remote, const struct object *object)
{
    return object_same_version(remote->object, object) &&
           g_str_equal(remote->object->name, object->name);
}

void remote_grow(struct remote *remote, const struct object *grown)
{
    AUTO(object) shorter = remote->object;

    remote->object = object_ref(grown);
    if (remote->prefetcher)
        prefetcher_grow(remote->prefetcher, grown);
}

struct map *remote_map(struct staging *staging, struct store *store, const struct object *object,
                       enum remote_role role, uint64_t start)
{
    struct remote *remote = remote_new(staging, store, object, role);
    struct map *map = map_of((struct extent){start, start + object->size}, &remote->backing);

    backing_unref(&remote->backing);
    return map;
}

/* Any number of files may be open, and most of their prefetchers would hold nothing. */
static void note_idle(struct remote *remote)
{
    struct staging *staging = remote->staging;

    if (remote->readers > 0 || prefetcher_has_found_damage(remote->prefetcher))
        return;
    remote->link.data = remote;
    g_queue_push_tail_link(&staging->prefetching, &remote->link);
    if (staging->prefetching.length <= staging->prefetchers_max)
        return;

    struct remote *oldest = g_queue_peek_head(&staging->prefetching);

    leave_queue(oldest);
    g_clear_pointer(&oldest->prefetcher, prefetcher_free);
}

static void note_reader(struct remote *remote)
{
    leave_queue(remote);
    remote->readers++;
    if (remote->prefetcher)
        return;
    remote->prefetcher = prefetcher_new(remote->staging->read_ahead, remote->store, remote->object);
    if (remote->was_read)
        prefetcher_carry_on(remote->prefetcher);
    remote->was_read = true;
}

int remote_read(struct span span, deliver_fn *deliver, void *arg)
{
    struct remote *remote = (struct remote *)span.backing;

    backing_ref(span.backing);
    note_reader(remote);

    int result =
        prefetcher_read(remote->prefetcher, span.offset, extent_length(span.extent), deliver, arg);

    remote->readers--;
    note_idle(remote);
    backing_unref(span.backing);
    return result;
}

struct remote *span_whole_remote(struct span span)
{
    struct remote *remote = span_remote(span);

    return remote && extent_length(span.extent) == remote->object->size ? remote : NULL;
}

GPtrArray *map_remotes(const struct map *map)
{
    GPtrArray *remotes = g_ptr_array_new();

    MAP_FOREACH (span, map)
        if (span_remote(span) && !g_ptr_array_find(remotes, span.backing, NULL))
            g_ptr_array_add(remotes, span.backing);
    return remotes;
}

/* The store checks a whole object, and on some buckets each range. Any other damage would be
 * uploaded again under a checksum of its own, and nobody could ever tell. */
static TASK_FN bool needs_summing(const struct remote *remote)
{
    return remote->object->has_crc32c && !store_checks_ranges(remote->store);
}

/* Adds the bytes around `hull` that have been written over, since the checksum takes them in. */
static TASK_FN struct span widen(const struct remote *remote, struct span hull,
                                 struct extent within)
{
    uint64_t origin = hull.extent.start - hull.offset;
    struct extent extent = {origin, origin + remote->object->size};

    if (!needs_summing(remote))
        return hull;
    if (remote->object->size > MIN(SMALL_OBJECT, remote->staging->single_max))
        extent = extent_overlap(extent, within);
    return (struct span){extent, hull.backing, extent.start - origin};
}

static int verify(struct remote *remote, const struct store_range *range)
{
    const struct object *object = remote->object;

    if (!remote->downloaded)
        remote->downloaded = tally_new(object->size, object->crc32c);
    if (tally_add(remote->downloaded, range->offset, range->iov, range->count) != VERDICT_WRONG)
        return 0;
    log_error("rewrite %s: the bytes received do not have the object's CRC32C, %08x", object->name,
              object->crc32c);
    return -EIO;
}

/* Fills `copy`, a map of the same extent as `span`, with one request. */
static TASK_FN int download(struct remote *remote, struct span span, struct map *copy)
{
    size_t length = extent_length(span.extent);
    size_t count = pool_blocks_for(length);
    g_autofree struct buffer **buffers = g_new(struct buffer *, count);
    g_autofree struct iovec *iov = g_new(struct iovec, count);
    struct store_range range = {
        .object = remote->object, .offset = span.offset, .iov = iov, .count = count};
    int result;

    while (!buffers_try_new(remote->staging->shelf, buffers, count))
        if ((result = shelf_wait_for_room(remote->staging->shelf, count)) < 0)
            return result;
    for (size_t i = 0; i < count; i++) {
        buffer_pin(buffers[i]);
        iov[i] = (struct iovec){buffers[i]->block, MIN(POOL_BLOCK, length - i * POOL_BLOCK)};
    }
    result = store_read(remote->store, &range);
    if (result == 0 && length < remote->object->size && needs_summing(remote))
        result = verify(remote, &range);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = span.extent.start + i * POOL_BLOCK;

        if (result == 0) {
            buffer_grow(buffers[i], iov[i].iov_len);
            map_set(copy, (struct span){{start, start + iov[i].iov_len}, &buffers[i]->backing});
        }
        buffer_unpin(buffers[i]);
        backing_unref(&buffers[i]->backing);
    }
    return result;
}

/* A part of an upload may be larger than the pool. Earlier steps then spill to make room. */
static TASK_FN int download_in_steps(struct remote *remote, struct span span, struct map *copy)
{
    uint64_t step = remote->staging->single_max;
    int result = 0;

    for (uint64_t at = span.extent.start; at < span.extent.end && result == 0; at += step) {
        struct extent extent = {at, MIN(at + step, span.extent.end)};

        result = download(remote,
                          (struct span){extent, span.backing, span.offset + at - span.extent.start},
                          copy);
    }
    return result;
}

int map_fetch(const struct map *map, struct map **local)
{
    AUTO(map) fetched = map_slice(map, map->extent);
    g_autoptr(GPtrArray) remotes = map_remotes(map);

    for (unsigned i = 0; i < remotes->len; i++) {
        struct remote *remote = remotes->pdata[i];
        struct span hull = widen(remote, map_hull(map, &remote->backing), map->extent);
        AUTO(map) original = map_new(hull.extent);
        AUTO(map) copy = map_new(hull.extent);
        int result = download_in_steps(remote, hull, copy);

        if (result < 0)
            return result;
        map_set(original, hull);
        map_relocate(fetched, original, copy);
    }
    *local = g_steal_pointer(&fetched);
    return 0;
}
