#include "write/restore.h"

#include <errno.h>
#include <unistd.h>

#include "store/scratch.h"
#include "write/saved/files.h"
#include "write/state.h"

#define DELETES_AT_ONCE 8

struct restoring {
    struct restored *restored;
    const struct saved *saved;
    GHashTable *remotes; /* counted, or NULL for one that is gone; by name and place in the file */
};

static int open_files(void *arg)
{
    const struct restoring *restoring = arg;
    struct restored *restored = restoring->restored;
    const char *spill_path = restoring->saved->spill_path;

    restored->file_fd = saved_open(restoring->saved->path);
    restored->spill_fd = spill_path ? saved_open(spill_path) : -ENOENT;
    if (restored->spill_fd < 0 && restored->spill_fd != -ENOENT)
        return restored->spill_fd;
    return MIN(restored->file_fd, 0);
}

/* What a file that has been removed or cut short no longer has is missing. */
static TASK_FN int restore_local(struct restored *restored, const struct saved_range *range, int fd)
{
    struct draft *draft = restored->draft;
    uint64_t file_size = fd >= 0 ? MAX(lseek(fd, 0, SEEK_END), 0) : 0;
    uint64_t length = MIN(extent_length(range->extent), file_size - MIN(range->offset, file_size));

    restored->missing += extent_length(range->extent) - length;
    for (uint64_t done = 0; done < length; done += POOL_BLOCK) {
        uint64_t start = range->extent.start + done;
        struct extent extent = {start, start + MIN(POOL_BLOCK, length - done)};
        struct buffer *buffer;
        int result = buffer_borrow(draft->staging->shelf, (struct slot){fd, range->offset + done},
                                   extent_length(extent), &buffer);

        if (result < 0)
            return result;
        map_set(draft->content, (struct span){extent, &buffer->backing});
        backing_unref(&buffer->backing);
    }
    return 0;
}

static void remote_unref(void *remote)
{
    if (remote)
        backing_unref(&((struct remote *)remote)->backing);
}

static TASK_FN int find_remote(struct restoring *restoring, const struct saved_range *range,
                               struct remote **remote)
{
    struct draft *draft = restoring->restored->draft;
    g_autofree char *key = g_strdup_printf(
        "%" G_GUINT64_FORMAT " %s", range->extent.start - range->offset, range->object->name);
    AUTO(object) live = NULL;

    if (g_hash_table_lookup_extended(restoring->remotes, key, NULL, (void **)remote))
        return 0;

    int result = store_stat(draft->store, range->object->name, &live);

    /* As a file in its own right it outlasts a commit that fails. */
    *remote = live ? remote_new(draft->staging, draft->store, live, REMOTE_FILE) : NULL;
    g_hash_table_insert(restoring->remotes, g_steal_pointer(&key), *remote);
    return result == -ENOENT ? 0 : result;
}

static TASK_FN int restore_remote(struct restoring *restoring, const struct saved_range *range)
{
    struct remote *remote = NULL;
    int result = find_remote(restoring, range, &remote);

    if (remote && object_same_version(remote->object, range->object) &&
        remote->object->size >= range->offset + extent_length(range->extent))
        map_set(restoring->restored->draft->content,
                (struct span){range->extent, &remote->backing, range->offset});
    else
        restoring->restored->missing += extent_length(range->extent);
    return result;
}

static TASK_FN int restore_range(struct restoring *restoring, const struct saved_range *range)
{
    struct restored *restored = restoring->restored;

    if (range->object)
        return restore_remote(restoring, range);
    if (range->where == IN_FILE || range->where == IN_SPILL)
        return restore_local(restored, range,
                             range->where == IN_FILE ? restored->file_fd : restored->spill_fd);
    if (range->where != IN_HOLE)
        restored->missing += extent_length(range->extent);
    return 0;
}

int draft_restore(struct restored *restored, const struct saved *saved, struct staging *staging,
                  struct store *store)
{
    g_autoptr(GHashTable) remotes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, remote_unref);
    struct restoring restoring = {restored, saved, remotes};

    *restored = (struct restored){draft_new(staging, store, NULL)};

    int result =
        task_offload(open_files, &restoring) ?: draft_truncate(restored->draft, saved->size);

    SAVED_FOREACH (range, saved)
        result = result ?: restore_range(&restoring, range);
    return result;
}

void restored_clear(struct restored *restored)
{
    draft_free(restored->draft);
    if (restored->file_fd >= 0)
        close(restored->file_fd);
    if (restored->spill_fd >= 0)
        close(restored->spill_fd);
}

struct deletion {
    struct store *store;
    const struct object *part;
};

static TASK_FN int delete_part(void *arg)
{
    g_autofree struct deletion *deletion = arg;
    int result = store_delete(deletion->store, deletion->part);

    return result == -ESTALE ? 0 : result;
}

int saved_delete_parts(const struct saved *saved, struct store *store)
{
    struct task_group deletes = {.limit = DELETES_AT_ONCE};
    const char *last = NULL;

    SAVED_FOREACH (range, saved) {
        if (range->where != IN_PART || g_strcmp0(range->object->name, last) == 0)
            continue;
        last = range->object->name;
        task_group_spawn_in_turn(
            &deletes, delete_part,
            g_memdup2(&(struct deletion){store, range->object}, sizeof(struct deletion)));
    }
    return task_group_join(&deletes) ?: last ? store_drop_idle_markers(store, last) : 0;
}
