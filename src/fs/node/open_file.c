#include "fs/node/open_file.h"

#include <errno.h>

#include "base/log.h"
#include "store/object_size.h"

uint64_t file_size(const struct node *node)
{
    if (node->file)
        return draft_size(node->file->draft);
    return node->object ? node->object->size : 0;
}

const struct node *file_directory(const struct node *node)
{
    const struct node *dir = node->parent ?: node->file ? node->file->last_dir : NULL;

    return dir && node_is_linked(dir) ? dir : NULL;
}

char *file_object_name(const struct node *node)
{
    const struct node *dir = file_directory(node) ?: node->parent;

    if (node->object)
        return g_strdup(node->object->name);
    if (dir)
        return node_path(dir, node->name);
    return g_strdup(node->file && node->file->last_path ? node->file->last_path : node->name);
}

bool file_is_dirty(const struct node *node)
{
    return node->kind == NODE_FILE && node->file && node->file->revision > node->file->committed;
}

void file_repin(struct node *node, const struct object *moved)
{
    AUTO(object) sized = object_keeping_size(moved, node->object);

    staging_note_move(node->fs->staging, node->fs->store, node->object, sized);
    if (node->file)
        draft_repin(node->file->draft, node->object, sized);
    node_update(node, sized);
}

void file_note_leaving(struct node *node, struct node *dir)
{
    if (node->kind != NODE_FILE || !node->file)
        return;

    AUTO(node) previous = node->file->last_dir;

    node->file->last_dir = node_ref(dir);
    if (node_is_linked(dir)) {
        g_free(node->file->last_path);
        node->file->last_path = node_path(dir, node->name);
    }
}

void file_retain(struct node *node)
{
    if (!node->file) {
        node->file = g_new0(struct open_file, 1);
        node->file->draft = draft_new(node->fs->staging, node->fs->store, node->object);
        node_report(node);
    }
    node->file->handles++;
}

bool file_is_at_risk(const struct node *node)
{
    return file_is_dirty(node) && node->file->journaled != node->file->revision;
}

bool file_is_lost(const struct node *node)
{
    return node->kind == NODE_FILE && node->file && node->file->lost;
}

void file_report_loss(struct node *node)
{
    if (node->file->lost && !node->file->loss_is_known && !node->removed)
        unreported_errors_note_file(node);
    node->file->loss_is_known = node->file->lost;
}

void file_note_dropped_pages(struct node *node, int error)
{
    g_autofree char *name = file_object_name(node);

    if (node->removed || node->file->lost)
        return;
    if (!node->file->dropped_pages)
        log_error("Cannot keep what was written to %s through a mapping: %s.", name,
                  g_strerror(-error));
    node->file->dropped_pages = true;
    unreported_errors_note_file(node);
}

int file_check_fence(const struct node *node)
{
    return file_is_lost(node) ? -EIO : fs_check_fence(node->fs);
}

void file_release(struct node *node)
{
    struct open_file *file = node->file;

    if (--file->handles > 0)
        return;
    if (file->successor || file->pages_are_old || file->dropped_pages)
        node_detach(node);
    node->file = NULL;
    node_report(node);
    draft_free(file->draft);
    object_unref(file->original);
    object_unref(file->successor);
    g_clear_pointer(&file->last_dir, node_unref);
    g_free(file->last_path);
    g_free(file);
}

bool file_overwrites(const struct node *node)
{
    const struct open_file *file = node->file;

    return (node->object || node->queued) &&
           file->overwrote > MAX(file->committed, file->journaled);
}

int file_check_whole(const struct node *node)
{
    if (!file_overwrites(node))
        return node->file->dropped_pages ? draft_gap_error(node->file->draft) : 0;
    return node->file->abandoned == node->file->revision ? -ESHUTDOWN
                                                         : draft_gap_error(node->file->draft);
}
