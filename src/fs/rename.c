/* Renaming a file or a directory: the checks, and the choice of how it moves. */
#include <errno.h>

#include "fs/attr/abridge.h"
#include "fs/create.h"
#include "fs/file/commit.h"
#include "fs/file/handle.h"
#include "fs/file/streaming.h"
#include "fs/fs.h"
#include "fs/move_folder.h"
#include "fs/move_tree.h"
#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/remove.h"
#include "fs/rename_guard.h"
#include "fs/write_back/defer.h"
#include "store/dirs.h"
#include "write/upload/upload.h"

struct renaming {
    struct node *node;
    struct node *victim; /* what has the new name; NULL for nothing */
    struct node *new_dir;
    const char *new_name;
    const char *new_path;
};

static void record(const struct renaming *renaming)
{
    AUTO(node) dir = node_ref(renaming->node->parent);
    g_autofree char *name = g_strdup(renaming->node->name);

    if (renaming->victim)
        node_remove(renaming->victim);
    node_move(renaming->node, renaming->new_dir, renaming->new_name);
    backlog_hide(dir, name);
}

static TASK_FN int move_file(const struct renaming *renaming, const struct object *replaced)
{
    struct node *node = renaming->node;
    AUTO(object) moved = NULL;
    int result = 0;

    if (replaced && renaming->victim->file)
        result = draft_keep_unlinked(renaming->victim->file->draft, replaced, false);
    if (result == 0)
        result = store_move(node->fs->store, node->object, renaming->new_path, replaced, &moved);
    if (result == 0)
        file_repin(node, moved);
    return result;
}

/* A change that fails in the background takes its node out of the tree. */
static TASK_FN int await_files(const struct renaming *renaming)
{
    struct node *node = renaming->node;
    int result = backlog_await(node);

    /* A draft that just takes its new name along waits when it is committed. */
    if (result == 0 && (node->object || renaming->victim))
        result = backlog_await_name(node->fs, renaming->new_path);
    if (result == 0 && (!node->parent || (renaming->victim && !renaming->victim->parent)))
        return -ESTALE;
    return result;
}

static TASK_FN int rename_file(const struct renaming *renaming)
{
    struct node *node = renaming->node;

    if (!streaming_holds_name(node) &&
        write_back_rename(node, renaming->victim, renaming->new_path)) {
        record(renaming);
        return 0;
    }

    int result = await_files(renaming);
    const struct object *replaced = renaming->victim ? renaming->victim->object : NULL;

    /* An open draft just takes its new name along. But what it replaces must go now, and only a
     * whole new object may take that one's place. */
    if (result == 0 && replaced)
        result = commit_for_bystander(node);
    if (result == 0)
        result = streaming_release_names(node);
    if (result == 0 && node->object)
        result = move_file(renaming, replaced);
    if (result == 0)
        record(renaming);
    return result;
}

/* The new name is looked at under the guard, so that of two mounts only one finds it free. */
static TASK_FN int move_dir_by_objects(const struct renaming *renaming, const char *path)
{
    struct node *dir = renaming->node;
    AUTO(object) marker = NULL;
    struct rename_guard *guard;
    int result = rename_guard_take(dir->fs, path, renaming->new_path, &guard);

    if (result < 0)
        return result;
    result = check_empty(dir->fs->store, renaming->new_path, &marker)
                 ?: move_tree(dir, renaming->new_path, marker);
    rename_guard_release(guard);
    return result;
}

static TASK_FN int move_dir(const struct renaming *renaming)
{
    struct node *dir = renaming->node;
    AUTO(object) marker = NULL;
    g_autofree char *path = node_path(dir, "");
    int result =
        backlog_await_tree(dir->fs, path) ?: backlog_await_tree(dir->fs, renaming->new_path);

    if (result < 0)
        return result;
    if (renaming->victim && renaming->victim->dir->locals)
        return -ENOTEMPTY;
    /* A folder that holds anything cannot be replaced, so a name that seems free is just tried. */
    result = renaming->victim && store_has_folders(dir->fs->store)
                 ? -ENOTEMPTY
                 : move_folder(dir, renaming->new_path, NULL);
    if (result == -ENOTEMPTY)
        result = check_empty(dir->fs->store, renaming->new_path, &marker)
                     ?: move_folder(dir, renaming->new_path, marker);
    return result == -EOPNOTSUPP ? move_dir_by_objects(renaming, path) : result;
}

static TASK_FN int rename_dir(const struct renaming *renaming)
{
    struct node *dir = renaming->node;

    dir->dir->moving = true;
    claims_wait(dir, FOREVER);

    int result = streaming_release_names(dir) ?: move_dir(renaming);

    dir->dir->moving = false;
    if (result == 0)
        record(renaming);
    if (node_is_linked(dir))
        prune_tree(dir);
    return result;
}

static int check_victim(const struct node *node, const struct node *victim, bool may_replace)
{
    if (!may_replace)
        return -EEXIST;
    if (victim->kind != node->kind)
        return victim->kind == NODE_DIR ? -EISDIR : -ENOTDIR;
    return 0;
}

/* Under write-back nobody would hear that it had long been replaced. */
static TASK_FN int prepare_victim(struct node *victim)
{
    if (!victim || victim->kind != NODE_FILE)
        return 0;

    int result = victim->fs->backlog ? file_check_live(victim) : 0;

    commit_ask_for_way(victim);
    return result;
}

static struct node *existing_child(struct node *dir, const char *name)
{
    AUTO(node) child = node_child(dir, name);

    return child && node_exists(child) ? node_ref(child) : NULL;
}

int fs_rename(struct node *dir, const char *name, struct node *new_dir, const char *new_name,
              bool may_replace)
{
    AUTO(node) node = existing_child(dir, name);
    AUTO(node) victim = existing_child(new_dir, new_name);
    g_autofree char *new_path = NULL;
    CLAIM(claim);

    if (dir->fs->dynamic_root || dir->fs != new_dir->fs)
        return -EOPNOTSUPP;
    if (!node)
        return -ESTALE;

    int result = victim ? check_victim(node, victim, may_replace) : 0;

    if (result < 0 || victim == node)
        return result;
    result = node_restore(node) ?: prepare_victim(victim);
    if (result < 0)
        return result;
    claim_paths(&claim, node, victim ?: new_dir);
    /* A directory is not locked, as those who want its lock are among those it waits for. */
    if (node->kind == NODE_FILE)
        claim_locks(&claim, node, victim);
    if (!node_is_at(node, dir, name) || (victim && !node_is_at(victim, new_dir, new_name)))
        return -ESTALE;
    result = name_new_object(new_dir, new_name, node->kind, &new_path);
    if (result < 0)
        return result;

    struct renaming renaming = {node, victim, new_dir, new_name, new_path};

    result = node->kind == NODE_DIR ? rename_dir(&renaming) : rename_file(&renaming);
    if (result < 0) {
        node_expire(node);
        node_expire_child(new_dir, new_name);
    }
    return result;
}
