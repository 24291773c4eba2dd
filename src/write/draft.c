/* A draft's content: changing it and reading it. */
#include "write/draft.h"

#include <errno.h>

#include "store/append.h"
#include "write/coalesce.h"
#include "write/content/assemble.h"
#include "write/content/hidden.h"
#include "write/content/stage.h"

/* A part that is cut off may be made all the same, and could then not be deleted. */
#define PART_PATIENCE (2 * SECOND)
#define DIRECT_SPANS 64

struct draft *draft_new(struct staging *staging, struct store *store, const struct object *base)
{
    struct draft *draft = g_new(struct draft, 1);

    *draft = (struct draft){
        .staging = staging,
        .store = store,
        .content =
            base ? remote_map(staging, store, base, REMOTE_FILE, 0) : map_new((struct extent){0}),
    };
    return draft;
}

void append_target_close(struct append_target *into)
{
    struct append_target old = *into;

    *into = (struct append_target){0};
    if (old.appender)
        store_appender_free(old.appender);
    if (old.remote)
        backing_unref(&old.remote->backing);
    g_strfreev(old.metadata);
    g_strfreev(old.properties);
}

void draft_free(struct draft *draft)
{
    draft->keeps_local = true;
    outflow_end(draft);
    join_within(&draft->background, PART_PATIENCE);
    caching_end(draft);
    append_target_close(&draft->append_target);
    stage_drop_tail(&draft->tail);
    gaps_truncate(&draft->gaps, 0);
    g_queue_clear_full(&draft->crowded, g_free);
    runs_clear(&draft->runs);
    map_free(draft->content);
    g_free(draft);
}

uint64_t draft_size(const struct draft *draft)
{
    return draft->content->extent.end;
}

int draft_gap_error(const struct draft *draft)
{
    return draft->gaps.error;
}

static bool deliver_from_memory(const struct map *map, deliver_fn *deliver, void *arg)
{
    struct iovec iov[DIRECT_SPANS];
    size_t count = 0;

    MAP_FOREACH (span, map) {
        const struct buffer *buffer = span_buffer(span);

        if (!buffer || !buffer->block || count == DIRECT_SPANS)
            return false;
        iov[count++] = (struct iovec){buffer->block + span.offset, extent_length(span.extent)};
    }
    deliver(arg, iov, count);
    return true;
}

/* Pool blocks would not do: the prefetcher may have to wait for the very blocks held here. */
static TASK_FN int deliver_a_copy(struct draft *draft, const struct map *map, deliver_fn *deliver,
                                  void *arg)
{
    struct staging *staging = draft->staging;
    g_autoptr(GPtrArray) remotes = map_remotes(map);
    struct task_semaphore *places =
        remotes->len > 0 ? &staging->assemblies : &staging->local_assemblies;
    int result = task_semaphore_acquire(places);

    if (result < 0)
        return result;

    g_autofree char *data = g_malloc(extent_length(map->extent));

    result = map_assemble(map, data) ?: hidden_bytes_check(&draft->content, map);
    if (result == 0)
        deliver(arg, &(struct iovec){data, extent_length(map->extent)}, 1);
    task_semaphore_release(places);
    return result;
}

static TASK_FN int read_once(struct draft *draft, uint64_t offset, size_t size, deliver_fn *deliver,
                             void *arg)
{
    uint64_t start = MIN(offset, draft_size(draft));
    struct extent extent = {start, start + MIN(size, draft_size(draft) - start)};
    struct span first = map_at(draft->content, start);

    if (span_remote(first) && first.extent.end >= extent.end &&
        !has_hidden_bytes(draft->content, first))
        return remote_read((struct span){extent, first.backing, first.offset}, deliver, arg);

    AUTO(map) slice = map_slice(draft->content, extent);

    if (deliver_from_memory(slice, deliver, arg))
        return 0;
    return deliver_a_copy(draft, slice, deliver, arg);
}

int draft_read(struct draft *draft, uint64_t offset, size_t size, deliver_fn *deliver, void *arg)
{
    for (;;) {
        uint64_t switches = draft->switches;
        int result = read_once(draft, offset, size, deliver, arg);

        if (result != -ESTALE || (draft->switches == switches && draft->switching == 0))
            return result;
        if (draft->switches == switches && waitq_wait(&draft->switched, FOREVER) < 0)
            return -ECANCELED;
    }
}

static TASK_FN int stage(struct draft *draft, struct extent extent, const void *data,
                         struct map **staged)
{
    int result = outflow_allow_write(draft, extent.start);

    if (result < 0)
        return result;
    do
        result = stage_bytes(draft->staging->shelf, &draft->tail, extent, data, staged);
    while (result < 0 && outflow_make_room(draft->staging));
    /* More may have been sent meanwhile. */
    return result ?: outflow_allow_write(draft, extent.start);
}

int draft_write(struct draft *draft, uint64_t offset, const void *data, size_t size)
{
    struct extent extent = {offset, offset + size};
    AUTO(map) staged = NULL;

    if (size == 0)
        return 0;
    if (offset > STORE_SIZE_MAX - size)
        return -EFBIG;

    int result = stage(draft, extent, data, &staged);

    if (result < 0) {
        gaps_add(&draft->gaps, extent, result);
        return result;
    }
    caching_note_change(draft, offset);
    gaps_remove(&draft->gaps, extent);
    draft->edited |= offset < draft_size(draft);
    map_resize(draft->content, MAX(draft_size(draft), extent.end));
    MAP_FOREACH (span, staged)
        map_set(draft->content, span);
    runs_add(&draft->runs, extent);
    outflow_note_write(draft, extent);
    coalesce_note_write(draft, extent);
    return 0;
}

int draft_truncate(struct draft *draft, uint64_t size)
{
    if (size > STORE_SIZE_MAX)
        return -EFBIG;

    int result = size > 0 ? outflow_allow_change(draft, size) : 0;

    if (result < 0)
        return result;
    caching_note_change(draft, MIN(size, draft_size(draft)));
    map_resize(draft->content, size);
    outflow_note_truncation(draft);
    runs_truncate(&draft->runs, size);
    gaps_truncate(&draft->gaps, size);
    if (size == 0)
        stage_drop_tail(&draft->tail);
    return 0;
}

int draft_zero(struct draft *draft, uint64_t offset, uint64_t length)
{
    int result = outflow_allow_change(draft, offset);

    if (result < 0 || offset >= draft_size(draft))
        return result;

    struct extent zeroed = {offset, offset + MIN(length, draft_size(draft) - offset)};

    caching_note_change(draft, offset);
    draft->edited = true;
    map_set(draft->content, (struct span){.extent = zeroed});
    gaps_remove(&draft->gaps, zeroed);
    return 0;
}

void draft_assign(struct draft *draft, const struct object *source)
{
    draft_truncate(draft, 0);
    map_free(draft->content);
    draft->content = remote_map(draft->staging, draft->store, source, REMOTE_FILE, 0);
}

void draft_relocate(struct draft *draft, const struct map *before, const struct map *after)
{
    caching_note_relocation(draft, before, after);
    map_relocate(draft->content, before, after);
    if (draft->committing && draft->committing != before)
        map_relocate(draft->committing, before, after);
}

void draft_relocate_into(struct draft *draft, const struct map *before, const struct object *object,
                         enum remote_role role)
{
    AUTO(map) after = remote_map(draft->staging, draft->store, object, role, before->extent.start);

    /* The store has compared checksums, so only a broken server can fail this. */
    if (after->extent.end == before->extent.end)
        draft_relocate(draft, before, after);
}

struct remote *draft_find(const struct draft *draft, const struct object *object)
{
    MAP_FOREACH (span, draft->content) {
        struct remote *remote = span_remote(span);

        if (remote && remote_is(remote, object))
            return remote;
    }
    return NULL;
}

void draft_retarget(struct draft *draft, const struct object *from, const struct object *to,
                    enum remote_role role)
{
    struct remote *remote = draft_find(draft, from);
    /* Only parts lie anywhere but at the start of the file. */
    AUTO(map) before = map_of((struct extent){0, from->size}, remote ? &remote->backing : NULL);
    AUTO(map) after = remote_map(draft->staging, draft->store, to, role, 0);

    if (remote && to->size == from->size)
        draft_relocate(draft, before, after);
}

void draft_begin_switch(struct draft *draft)
{
    draft->switching++;
}

void draft_end_switch(struct draft *draft)
{
    draft->switching--;
    draft->switches++;
    waitq_wake_all(&draft->switched);
}

void draft_repin(struct draft *draft, const struct object *from, const struct object *to)
{
    draft_begin_switch(draft);
    draft_retarget(draft, from, to, REMOTE_FILE);
    draft_end_switch(draft);
}
