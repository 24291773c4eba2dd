#include "fs/remove.h"

#include <errno.h>

#include "fs/file/commit.h"
#include "fs/fs.h"
#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/remove_unshowable.h"
#include "fs/write_back/defer.h"
#include "store/dirs.h"
#include "store/scan.h"
#include "write/upload/upload.h"

/* The marker, and one thing more. */
#define ENOUGH_TO_TELL 2

static int examine(const struct store_page *page, const char *prefix, struct object **marker)
{
    for (unsigned i = 0; i < page->dirs->len; i++)
        if (!g_str_equal(page->dirs->pdata[i], prefix))
            return -ENOTEMPTY;
    for (unsigned i = 0; i < page->objects->len; i++) {
        const struct object *object = page->objects->pdata[i];

        if (!g_str_equal(object->name, prefix))
            return -ENOTEMPTY;
        *marker = *marker ?: object_ref(object);
    }
    return 0;
}

int check_empty(struct store *store, const char *prefix, struct object **marker)
{
    SCAN(scan, store, .prefix = prefix, .limit = ENOUGH_TO_TELL);
    int result = 0;

    while (result == 0 && scan_next(&scan))
        result = examine(&scan.page, prefix, marker);
    return result ?: scan.result;
}

static TASK_FN int delete_file(struct node *node)
{
    if (write_back_unlink(node))
        return 0;

    int result = backlog_await(node);

    if (result < 0 || !node->parent)
        return result ?: -ESTALE;
    if (!node->object)
        return 0;
    if (node->file)
        return draft_keep_unlinked(node->file->draft, node->object, true);
    return store_delete(node->fs->store, node->object);
}

static TASK_FN int delete_dir(struct node *dir)
{
    g_autofree char *prefix = node_path(dir, "");
    AUTO(object) marker = NULL;
    int result = backlog_await_tree(dir->fs, prefix);

    if (result == 0)
        result = dir->dir->locals ? -ENOTEMPTY : check_empty(dir->fs->store, prefix, &marker);
    if (result == -ENOTEMPTY && !dir->dir->locals && dir->fs->config.rmdir_unshowable) {
        g_clear_pointer(&marker, object_unref);
        result = remove_unshowable(dir->fs->store, prefix)
                     ?: check_empty(dir->fs->store, prefix, &marker);
    }
    /* A server that keeps directories leaves one with no marker out of its listing. */
    if (result == 0 && !marker && store_may_keep_markers(dir->fs->store))
        result = store_stat(dir->fs->store, prefix, &marker);
    return result < 0 && result != -ENOENT ? result
                                           : store_remove_dir(dir->fs->store, prefix, marker);
}

static TASK_FN int remove_name(struct node *dir, const char *name, enum node_kind kind)
{
    AUTO(node) node = node_child(dir, name);
    CLAIM(claim);

    if (dir->fs->dynamic_root)
        return -EOPNOTSUPP;
    if (!node || node->kind != kind)
        return -ESTALE;
    commit_ask_for_way(node);
    claim_node(&claim, node);
    if (!node_is_at(node, dir, name))
        return -ESTALE;
    if (fs_check_fence(dir->fs) < 0)
        return -EIO;

    int result = kind == NODE_DIR ? delete_dir(node) : delete_file(node);

    if (result == -ESTALE)
        node_expire(node);
    /* The caller will list it to find what is left, which the kernel's copy may not show. */
    if (result == -ENOTEMPTY && kind == NODE_DIR)
        node->dir->kernel_copy.began = NEVER_KNOWN;
    if (result == 0 && node->parent) {
        node_remove(node);
        backlog_hide(dir, name);
    }
    return result;
}

int fs_unlink(struct node *dir, const char *name)
{
    return remove_name(dir, name, NODE_FILE);
}

int fs_rmdir(struct node *dir, const char *name)
{
    return remove_name(dir, name, NODE_DIR);
}
