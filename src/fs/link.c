/* link(2), as a copy that is made only if its name is free. */

#include <errno.h>

#include "base/iov.h"
#include "fs/attr/abridge.h"
#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"
#include "fs/create.h"
#include "fs/fs.h"
#include "fs/node/claim.h"
#include "fs/node/growth.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog.h"
#include "store/append.h"
#include "store/object_size.h"
#include "store/scratch.h"
#include "write/upload/upload.h"

static void gather(void *buffer, const struct iovec *iov, size_t count)
{
    iov_copy(&(struct iovec){buffer, PREFETCHER_MAX_READ}, 1, 0, iov, count);
}

static TASK_FN int copy_bytes(struct draft *from, struct draft *to)
{
    uint64_t size = draft_size(from);
    g_autofree char *buffer = g_malloc(MIN(size, PREFETCHER_MAX_READ));
    int result = 0;

    for (uint64_t at = 0; at < size && result == 0; at += PREFETCHER_MAX_READ) {
        size_t length = MIN(size - at, PREFETCHER_MAX_READ);

        result =
            draft_read(from, at, length, gather, buffer) ?: draft_write(to, at, buffer, length);
        draft_throttle(to);
    }
    return result == -EBADMSG ? -EIO : result;
}

/* The source itself is not committed: programs link a temporary file while it is open, and then
 * remove it, so that other machines may well be using the same name for theirs. */
static TASK_FN int upload_copy(struct node *node, const struct store_target *target,
                               struct object **made)
{
    struct fs *fs = node->fs;
    bool is_dirty = file_is_dirty(node);
    struct draft *source =
        is_dirty ? node->file->draft : draft_new(fs->staging, fs->store, node->object);
    struct draft *copy = draft_new(fs->staging, fs->store, NULL);
    int copied = draft_gap_error(source) ?: copy_bytes(source, copy);
    int result = copied ?: draft_commit(copy, target, made);

    draft_free(copy);
    if (!is_dirty)
        draft_free(source);
    return result;
}

/* An object that is written by appending shows before it is whole. */
static TASK_FN int upload_and_move(struct node *node, struct store_target target,
                                   struct object **made)
{
    struct store *store = node->fs->store;
    const char *name = target.name;
    g_autofree char *hidden_name = store_scratch_name(store);
    AUTO(object) hidden = NULL;
    AUTO(object) moved = NULL;

    target.name = hidden_name;

    int result =
        upload_copy(node, &target, &hidden) ?: store_move(store, hidden, name, NULL, &moved);

    if (result == 0)
        *made = object_keeping_size(moved, hidden);
    else if (hidden)
        store_delete(store, hidden);
    return result;
}

static TASK_FN int make_copy(struct node *node, const char *path, struct object **made)
{
    struct store *store = node->fs->store;
    bool appends = store_can_append(store);
    g_autoptr(GHashTable) patch = patch_new();

    if (node->unsaved)
        patch_put_all(patch, node->unsaved);
    put_mtime(patch, node_entry(node).attributes.st_mtim);
    if (appends)
        patch_put(patch, KEY_CLOSED_SIZE, g_strdup_printf("%" G_GUINT64_FORMAT, file_size(node)));

    g_autoptr(GPtrArray) metadata = metadata_merge(node->object, patch);
    struct store_target target = {
        .name = path, .like = node->object, .metadata = (pairs)metadata->pdata};

    store_expect_writing(store, path);
    if (appends)
        return upload_and_move(node, target, made);
    if (!store_honours(store, CONDITION_CREATE | CONDITION_FINISH))
        return -EPERM;
    if (!file_is_dirty(node) && store_can_copy(store) && store_honours(store, CONDITION_COPY))
        return store_copy(store, node->object, &target, made);
    return upload_copy(node, &target, made);
}

/* Either the name was taken, or the source is gone. */
static TASK_FN int explain_conflict(struct node *node, struct node *dir, const char *name,
                                    const char *path)
{
    AUTO(object) rival = NULL;

    node_expire_child(dir, name);
    if (file_is_dirty(node) || store_stat(dir->fs->store, path, &rival) == 0)
        return -EEXIST;
    node_expire(node);
    return -ESTALE;
}

int fs_link(struct node *node, struct node *dir, const char *name, struct fs_entry *entry)
{
    g_autofree char *path = NULL;
    AUTO(object) made = NULL;
    CLAIM(claim);

    if (node->kind != NODE_FILE || node->fs->config.refuses_links ||
        (node->parent && node->parent != dir))
        return -EPERM;

    int result = node_restore(node);

    claim_node(&claim, node);
    result = result ?: name_new_object(dir, name, NODE_FILE, &path);
    if (result == 0)
        result = backlog_await(node) ?: backlog_await_name(dir->fs, path);
    if (result < 0)
        return result;
    /* To look the name up again could find another machine's file in place of the caller's. */
    if (node->parent != dir)
        return node->removed || node->file ? -ENOENT : -ESTALE;
    result = make_copy(node, path, &made);
    if (result == -ESTALE)
        return explain_conflict(node, dir, name, path);
    if (result == 0)
        *entry = node_entry(node_make(dir, name, NODE_FILE, made));
    return result;
}
