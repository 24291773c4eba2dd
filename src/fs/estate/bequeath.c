/* Writes an estate. heir.c reads it. */
#include "fs/dynamic_root.h"
#include "fs/estate/estate.h"
#include "fs/estate/fields.h"
#include "fs/locks/locks_pack.h"
#include "fs/node/open_file.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog_pack.h"
#include "write/draft_pack.h"

static bool has_draft(const struct node *node)
{
    return node->kind == NODE_FILE && node->file;
}

bool fs_node_matters(const struct node *node)
{
    return node == node->fs->root || has_draft(node);
}

struct node *fs_node_of_file(const struct handle *handle)
{
    return handle->node;
}

static enum fate fate_of(const struct node *node, bool whole)
{
    if (!has_draft(node))
        return FATE_CLOSED;
    if (whole)
        return FATE_PACKED;
    if (file_is_at_risk(node) || file_is_lost(node))
        return FATE_LOST;
    if (node->removed)
        return file_size(node) == 0 || draft_sole_object(node->file->draft) ? FATE_STORED
                                                                            : FATE_LOST;
    if (file_is_dirty(node))
        return FATE_JOURNALED;
    /* A commit that failed has left the draft clean, but unlike the object. */
    return node->file->failure < 0 ? FATE_LOST : FATE_STORED;
}

/* A name that a brief estate cannot vouch for is left for a new lookup. */
static uint64_t parent_of(const struct node *node, bool whole)
{
    bool is_moving = node->kind == NODE_FILE && node->queued && !node->file;

    return node->parent && (whole || !is_moving) ? node->parent->ino : 0;
}

void fs_pack_node(struct node *node, struct pack *pack, bool whole)
{
    struct node_outline outline = {
        .bucket = node->fs->root->name,
        .name = node->name,
        .parent = parent_of(node, whole),
        .last_dir = has_draft(node) && node->file->last_dir ? node->file->last_dir->ino : 0,
        .kind = node->kind,
        .fate = fate_of(node, whole),
        .is_root = node == node->fs->root,
        .awaits_marker = !whole && node->kind == NODE_DIR && node->queued,
        .local = whole && node->kind != NODE_DIR && node->local,
        .emptied = node->kind == NODE_DIR && node->dir->emptied.data && (whole || !node->queued),
    };

    pack_outline(pack, &outline);
    pack_node_fields(pack, node, outline.fate, whole);
    if (has_draft(node))
        locks_pack_file(node, pack, NULL);
    node->watched |= !whole;
}

void fs_pack_file(struct handle *handle, struct pack *pack)
{
    pack_number(pack, handle->node->ino);
    pack_number(pack, handle->writable);
    pack_file_fields(pack, handle);
}

static uint64_t window_end(const struct dir_handle *handle)
{
    return handle->cursor ? cursor_window_end(handle->cursor) : 0;
}

void fs_pack_dir(struct dir_handle *handle, struct pack *pack, bool whole)
{
    pack_number(pack, handle->dir->ino);
    pack_dir_fields(pack, handle, whole);
    if (!whole)
        handle->packed_end = window_end(handle);
}

bool fs_dir_has_turned(const struct dir_handle *handle)
{
    return handle->packed_end != window_end(handle);
}

void fs_pack_rest(struct fs *fs, struct pack *pack)
{
    g_autoptr(GList) filesystems = filesystems_of(fs);

    for (GList *link = filesystems; link; link = link->next) {
        struct fs *each = link->data;

        pack_text(pack, each->root->name);
        backlog_pack(each, pack, NULL);
        locks_pack(each, pack, NULL);
    }
    pack_text(pack, NULL);
}
