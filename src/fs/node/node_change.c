/* What our own changes do to the tree. */
#include "base/timestamp.h"
#include "fs/node/node_links.h"
#include "fs/node/open_file.h"
#include "store/dirs.h"

/* Of the metadata share, for each directory that is remembered as emptied. */
#define BYTES_PER_EMPTIED 4096

void node_set_queued(struct node *node, bool queued)
{
    node->queued = queued;
    if (node->kind == NODE_DIR)
        node_refresh_locality(node);
    else
        node_set_local(node, queued || file_is_dirty(node));
}

static void unlink_emptied(struct node *dir)
{
    if (g_steal_pointer(&dir->dir->emptied.data))
        g_queue_unlink(&dir->fs->emptied, &dir->dir->emptied);
}

void node_forget_emptied(struct node *dir)
{
    unlink_emptied(dir);
    node_refresh_locality(dir);
}

void node_note_emptied(struct node *dir)
{
    struct fs *fs = dir->fs;

    if (dir->object || store_has_folders(fs->store))
        return;
    unlink_emptied(dir);
    dir->dir->emptied.data = dir;
    g_queue_push_tail_link(&fs->emptied, &dir->dir->emptied);
    dir->known_at = node_clock();
    node_refresh_locality(dir);
    while (fs->emptied.length > MAX(fs->config.cache_bytes / BYTES_PER_EMPTIED, 1)) {
        AUTO(node) oldest = node_ref(g_queue_peek_head(&fs->emptied));

        node_forget_emptied(oldest);
    }
}

static void note_entry_change(struct node *dir)
{
    dir->modified = dir->changed = timestamp_now();
    for (; dir; dir = dir->parent)
        dir->dir->vanished = false;
}

static void note_creation(struct node *dir)
{
    dir->dir->creations += dir->dir->creations < UINT_MAX;
    dir->dir->last_miss = 0;
}

struct node *node_make(struct node *dir, const char *name, enum node_kind kind,
                       const struct object *object)
{
    struct node *node = node_add_child(dir, name, kind, object, node_clock());

    node->changed = timestamp_now();
    /* A folder without a marker has no time of its own, and would show that of mounting. */
    if (kind == NODE_DIR && !object)
        node->modified = node->changed;
    if (kind == NODE_DIR)
        node->dir->listed_at = node->known_at;
    touched_note(node);
    if (kind != NODE_MISSING)
        note_creation(dir);
    note_entry_change(dir);
    return node;
}

void node_update_quietly(struct node *node, const struct object *object)
{
    node_set_object(node, object);
    node->known_at = node_clock();
    touched_note(node);
}

void node_update(struct node *node, const struct object *object)
{
    node_update_quietly(node, object);
    node->changed = timestamp_now();
}

/* Leaves a missing node in its place, so that a reply already on its way cannot bring it back. */
static void vacate(struct node *node)
{
    AUTO(node) dir = node_ref(node->parent);

    node->changed = timestamp_now();
    node_unref(node_make(dir, node->name, NODE_MISSING, NULL));
    node_note_emptied(dir);
}

void node_remove(struct node *node)
{
    node->removed = true;
    if (node->kind == NODE_DIR)
        node_forget_emptied(node);
    vacate(node);
}

void node_move(struct node *node, struct node *dir, const char *name)
{
    bool local = node->local;

    unreported_errors_follow(node, dir, name);
    vacate(node);
    node_set_name(node, name);
    node_join_parent(node, dir);
    node->known_at = node_clock();
    touched_note(node);
    node_set_local(node, local);
    note_creation(dir);
    note_entry_change(dir);
}
