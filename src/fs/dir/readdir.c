/* Streams a listing to the kernel, holding about a page of it at a time. */
#include <errno.h>

#include "fs/attr/abridge.h"
#include "fs/attr/attributes.h"
#include "fs/dir/cursor.h"
#include "fs/dir/dir.h"
#include "fs/dir/dir_handle.h"
#include "fs/dir/handover.h"
#include "fs/node/claim.h"
#include "fs/node/inode_number.h"

/* "." and ".." take the offsets before this one. The local names follow, and then the bucket's. */
#define FIRST_NAME_OFFSET 2

/* One reply to the kernel. */
struct batch {
    emit_fn *emit;
    void *arg;
    bool has_names;
    bool full;
};

static bool kernel_copy_is_outdated(const struct node *dir)
{
    return memcmp(&dir->changed, &dir->dir->kernel_copy.changed, sizeof dir->changed) != 0;
}

/* The kernel finds a reader's place in a new copy by its offset, which has then come to mean
 * another name. So the copy is not renewed while it has readers: later ones go round it. */
static struct list_caching choose_caching(struct node *dir)
{
    struct kernel_copy *copy = &dir->dir->kernel_copy;
    int64_t ttl = dir->fs->config.list_ttl;

    if (ttl == 0)
        return (struct list_caching){0};
    if (ttl_left(copy->began, ttl) > 0 && !kernel_copy_is_outdated(dir))
        return (struct list_caching){.use = true, .keep = true};
    if (copy->readers > 0)
        return (struct list_caching){.keep = true};
    *copy = (struct kernel_copy){.began = node_clock(), .changed = dir->changed};
    return (struct list_caching){.use = true};
}

struct dir_handle *fs_opendir(struct node *dir, pid_t thread)
{
    struct dir_handle *handle = g_new(struct dir_handle, 1);

    *handle = (struct dir_handle){.serial = next_serial(),
                                  .dir = node_ref(dir),
                                  .link.data = handle,
                                  .thread = thread,
                                  .caching = choose_caching(dir),
                                  .local_names = g_ptr_array_new_with_free_func(g_free),
                                  .local_nodes = g_hash_table_new_full(
                                      g_str_hash, g_str_equal, NULL, (GDestroyNotify)node_unref)};
    dir->dir->kernel_copy.readers += handle->caching.use;
    g_queue_push_tail_link(&dir->fs->dir_handles, &handle->link);
    return handle;
}

struct list_caching fs_list_caching(const struct dir_handle *handle)
{
    return handle->caching;
}

static TASK_FN void stop_listing(struct dir_handle *handle)
{
    if (handle->cursor)
        cursor_free(g_steal_pointer(&handle->cursor));
    g_hash_table_remove_all(handle->local_nodes);
    g_ptr_array_set_size(handle->local_names, 0);
    handover_clear(&handle->handover);
    handle->packed_end = 0;
}

void fs_releasedir(struct dir_handle *handle)
{
    task_mutex_lock(&handle->reading);
    stop_listing(handle);
    handle->dir->dir->kernel_copy.readers -= handle->caching.use;
    g_queue_unlink(&handle->dir->fs->dir_handles, &handle->link);
    g_ptr_array_unref(handle->local_names);
    g_hash_table_unref(handle->local_nodes);
    node_unref(handle->dir);
    g_free(handle);
}

static void add_local_names(struct dir_handle *handle)
{
    GHashTable *locals = handle->dir->dir->locals;
    g_autoptr(GList) nodes = locals ? g_hash_table_get_keys(locals) : NULL;

    for (GList *link = nodes; link; link = link->next) {
        struct node *node = link->data;
        char *name = g_strdup(node->name);

        g_ptr_array_add(handle->local_names, name);
        g_hash_table_insert(handle->local_nodes, name, node_ref(node));
    }
}

static TASK_FN int start_listing(struct dir_handle *handle, struct walk_visit visit)
{
    stop_listing(handle);
    if (visit.ahead && !walk_listing_holds(handle->dir, visit.ahead))
        pager_free(g_steal_pointer(&visit.ahead));
    if (!node_is_linked(handle->dir))
        return -ENOENT;
    /* Whoever lists it is not just filling it, and may be waiting for another machine. */
    handle->dir->dir->creations = 0;
    add_local_names(handle);
    handle->cursor = cursor_new(handle->dir, FIRST_NAME_OFFSET + handle->local_names->len, visit);
    return 0;
}

static bool emit_dots(const struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    struct node *dir = handle->dir;
    struct fs_entry self = {.attributes = {.st_ino = node_number(dir), .st_mode = S_IFDIR}};
    struct fs_entry parent = self;

    parent.attributes.st_ino = node_number(dir->parent ?: dir);
    return (offset > 0 || emit(arg, ".", &self, 1)) && (offset > 1 || emit(arg, "..", &parent, 2));
}

/* Passes over a node that is NULL or does not exist. */
static void emit_node(struct batch *batch, const char *name, struct node *node, bool bare,
                      uint64_t offset)
{
    if (!node || !node_exists(node))
        return;

    struct fs_entry entry = node_entry(node);

    if (node_is_undescribed(node))
        entry.ttl = 0;
    if (bare && node_is_undescribed(node) && node->object && node->object->may_be_special)
        entry.attributes.st_mode = 0;
    if (bare)
        entry.node = NULL;
    else
        node_abridge(node);
    batch->full = !batch->emit(batch->arg, name, &entry, offset + 1);
    batch->has_names = true;
}

static void emit_local_names(struct dir_handle *handle, uint64_t offset, struct batch *batch)
{
    for (; offset < handle->cursor->origin && !batch->full; offset++) {
        const char *name = handle->local_names->pdata[offset - FIRST_NAME_OFFSET];
        AUTO(node) node = node_child(handle->dir, name);

        emit_node(batch, name, node, false, offset);
    }
}

/* Names enter the cache as they go out, so that the kernel never gets an older answer than a
 * lookup would give. */
static void emit_window(struct dir_handle *handle, uint64_t offset, struct batch *batch)
{
    const struct cursor *cursor = handle->cursor;
    struct directory *dir = handle->dir->dir;

    for (; offset < cursor_window_end(cursor) && !batch->full; offset++) {
        const struct listed *listed = cursor->window->pdata[offset - cursor->window_offset];
        bool bare = handover_is_bare(&handle->handover, handle->dir, listed->name);
        AUTO(node) before = node_child(handle->dir, listed->name);
        AUTO(node) node = listed_learn(handle->dir, listed);

        /* Its attributes would be guesses, which are worth giving only to oust the kernel's.
         * A wrong guess of its type could not be taken back. */
        if (node && node->kind == NODE_FILE && node_is_undescribed(node))
            bare = !before || before == node || node->object->may_be_special;

        if (!g_hash_table_contains(handle->local_nodes, listed->name))
            emit_node(batch, listed->name, node, bare, offset);
        if (!batch->full)
            handover_note(&handle->handover, listed->name, bare);
    }
    if (!batch->full && cursor->all_fetched && !cursor->partial)
        dir->listed_at = MAX(dir->listed_at, pager_began(cursor->pager));
}

/* A failure after the dots or a name have gone into the batch would lose them, so the bucket is
 * asked only while it is empty. */
static TASK_FN int fill_batch(struct dir_handle *handle, uint64_t offset, struct batch *batch)
{
    struct cursor *cursor = handle->cursor;
    uint64_t at = MAX(offset, FIRST_NAME_OFFSET);
    bool among_locals = at < cursor->origin;
    int result = among_locals ? 0 : cursor_seek(cursor, &at);

    if (result < 0 || !emit_dots(handle, offset, batch->emit, batch->arg))
        return result;
    if (among_locals)
        emit_local_names(handle, at, batch);
    else
        emit_window(handle, at, batch);

    /* An empty batch would be taken for the end. */
    while (!batch->has_names && offset >= FIRST_NAME_OFFSET &&
           (among_locals || !cursor->all_fetched)) {
        at = among_locals ? cursor->origin : cursor_window_end(cursor);
        among_locals = false;
        result = cursor_seek(cursor, &at);
        if (result < 0)
            return result;
        emit_window(handle, at, batch);
    }
    return 0;
}

static TASK_FN int read_locked(struct dir_handle *handle, uint64_t offset, struct batch *batch)
{
    bool afresh = (offset == 0 && !handle->may_repeat) || !handle->cursor;
    struct walk_visit visit =
        afresh ? walk_visit(handle->dir, handle->thread) : (struct walk_visit){0};
    CLAIM(claim);

    handle->may_repeat = false;
    claim_paths(&claim, handle->dir, NULL);

    int result = afresh ? start_listing(handle, visit) : 0;

    if (result < 0)
        return result;
    handover_review(&handle->handover, handle->dir);
    cursor_wake(handle->cursor);
    result = fill_batch(handle, offset, batch);
    cursor_rest(handle->cursor);
    return result;
}

/* The kernel has lost the copy that the handle was reading. Only a count leads back to the place.
 */
static bool has_lost_its_place(const struct dir_handle *handle, uint64_t offset)
{
    return handle->caching.use && !handle->cursor && offset > FIRST_NAME_OFFSET &&
           (kernel_copy_is_outdated(handle->dir) || offset >= CURSOR_RESUMED_OFFSETS);
}

int fs_readdir(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg)
{
    struct batch batch = {.emit = emit, .arg = arg};

    if (handle->dir->fs->dynamic_root)
        return -EOPNOTSUPP;
    task_mutex_lock(&handle->reading);
    int result = has_lost_its_place(handle, offset) ? -ESTALE : read_locked(handle, offset, &batch);
    task_mutex_unlock(&handle->reading);
    return result;
}
