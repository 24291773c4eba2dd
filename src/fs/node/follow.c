#include "fs/node/follow.h"

#include <errno.h>

#include "fs/node/claim.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "write/upload/upload.h"

bool follow_applies(const struct node *node)
{
    return node->fs->config.shared_locks && node->kind == NODE_FILE && node->file &&
           (node->file->writers > 0 || node->file->was_locked);
}

void follow_note(struct node *node, const struct object *object)
{
    object_unref(node->file->successor);
    node->file->successor = object_ref(object);
}

/* A file that was only created here has nothing that another's file of that name would undo. */
static bool has_changes(const struct node *node)
{
    return node->queued || (file_is_dirty(node) && (node->object || file_size(node) > 0));
}

/* The node is locked. */
static TASK_FN void take_on_successor(struct node *node)
{
    struct open_file *file = node->file;
    AUTO(object) successor = g_steal_pointer(&file->successor);

    if (successor && !has_changes(node))
        draft_stop_appending(file->draft);
    if (!successor || has_changes(node))
        return;

    int64_t known_at = node->known_at;

    draft_assign(file->draft, successor);
    file->committed = file->revision;
    file->sent_size = successor->size;
    file->awaits_close = false;
    file->pages_are_old = true;
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    node->modified = node->changed = (struct timespec){0};
    node_update_quietly(node, successor);
    node_set_local(node, false);
    node->known_at = known_at;
}

/* One that was replaced before it was first locked has left the tree, but not its name. */
static char *name_in_bucket(const struct node *node)
{
    const struct node *dir = node->parent ?: node->file->last_dir;

    return dir && node_is_linked(dir) && !node->removed ? node_path(dir, node->name) : NULL;
}

static TASK_FN int ask_bucket(struct node *node)
{
    g_autofree char *name = name_in_bucket(node);
    AUTO(object) live = NULL;
    int64_t began = node_clock();

    if (!name || has_changes(node))
        return 0;

    int result = store_stat(node->fs->store, name, &live);

    if (result < 0 && result != -ENOENT)
        return result;
    g_clear_pointer(&node->file->successor, object_unref);
    node->known_at = began;
    if (!live && node->object)
        node_detach(node);
    else if (live && (!object_same_version(live, node->object) || live->size != node->object->size))
        follow_note(node, live);
    return 0;
}

/* The caller keeps the file open. */
static TASK_FN int renew_content(struct node *node, bool asks)
{
    CLAIM(claim);

    claim_node(&claim, node);

    int result = asks ? ask_bucket(node) : 0;

    take_on_successor(node);
    return result;
}

static TASK_FN int renew(struct node *node, bool asks)
{
    const struct page_cache *pages = node->fs->config.page_cache;
    struct open_file *file = node->file;

    file_retain(node);
    task_mutex_lock(&file->catching_up);

    int result = renew_content(node, asks);

    if (file->pages_are_old) {
        file->pages_are_old = false;
        pages->drop(pages->arg, node->ino);
    }
    task_mutex_unlock(&file->catching_up);
    file_release(node);
    return result;
}

void follow_catch_up(struct node *node)
{
    const struct open_file *file = node->kind == NODE_FILE ? node->file : NULL;

    if (file && (file->successor || file->pages_are_old || file->catching_up.locked))
        renew(node, false);
}

int follow_refresh(struct node *node)
{
    return renew(node, true);
}

int follow_refresh_content(struct node *node)
{
    return renew_content(node, true);
}
