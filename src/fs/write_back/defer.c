#include "fs/write_back/defer.h"

#include <errno.h>

#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"
#include "fs/node/open_file.h"
#include "store/append.h"

/* A file that a directory shadows shows under a name other than its object's. */
static bool has_plain_name(const struct node *node)
{
    if (!node_is_linked(node))
        return false;

    g_autofree char *path = node_path(node->parent, node->name);

    return !node->object || node->queued || g_str_equal(path, node->object->name);
}

static TASK_FN bool begin(struct node *node, enum amendment amendment, struct queued_change **held)
{
    if (!node->fs->backlog || !has_plain_name(node))
        return false;

    g_autofree char *name = node_path(node->parent, node->name);

    if (backlog_permit_change(node->fs, name) < 0)
        return false;
    if (!node->queued)
        backlog_make_room(node->fs);
    return backlog_hold(node, amendment, held) == 0 && (*held || node_is_linked(node));
}

bool write_back_content(struct node *node)
{
    struct open_file *file = node->file;
    struct fs *fs = node->fs;
    struct queued_change *held;

    if (!fs->backlog || node->removed)
        return false;
    if (file->journaled == file->revision)
        return true;
    if (file_check_whole(node) < 0 || fs_check_fence(fs) < 0)
        return false;
    /* An appendable object has no checksum by which a replay could know it for ours. */
    if (store_can_append(fs->store) || !begin(node, AMEND_IN_PLACE, &held))
        return false;
    metadata_defer_mtime(node);
    file->sent_size = file_size(node);

    g_autofree char *name = file_object_name(node);
    struct change change = {.kind = CHANGE_PUT,
                            .name = name,
                            .metadata = node->unsaved,
                            .inherits = node->object != NULL};
    struct queued_change put = {.change = &change,
                                .replaced = held ? held->replaced : node->object,
                                .node = node,
                                .revision = file->revision};
    int result = journal_store_content(backlog_journal(fs), file->draft, &change);

    if (result < 0) {
        if (result != -EFBIG)
            backlog_warn(fs, name, result);
        backlog_let_go(fs, held);
        return false;
    }
    if (backlog_add(fs, &put, held) < 0)
        return false;
    file->journaled = put.revision;
    node_report(node);
    fs_note_upload(fs);
    return true;
}

bool write_back_metadata(struct node *node, GHashTable *patch)
{
    struct queued_change *held;

    if (!node->queued || backlog_hold(node, AMEND_IN_PLACE, &held) < 0 || !held)
        return false;

    AUTO(change) change = change_new(held->change);
    struct queued_change updated = *held;

    patch_put_all(change->metadata, patch);
    change->needs_marker = true;
    updated.change = change;
    if (backlog_add(node->fs, &updated, held) < 0)
        return false;
    metadata_defer(node, patch);
    return true;
}

struct node *write_back_mkdir(struct node *dir, const char *name, GHashTable *metadata,
                              bool needs_marker)
{
    if (!dir->fs->backlog)
        return NULL;
    backlog_make_room(dir->fs);

    AUTO(node) node = node_make(dir, name, NODE_DIR, NULL);
    g_autofree char *path = node_path(node, "");
    struct change change = {
        .kind = CHANGE_MKDIR, .name = path, .metadata = metadata, .needs_marker = needs_marker};

    metadata_defer(node, metadata);
    node_set_queued(node, true);
    if (backlog_add(dir->fs, &(struct queued_change){.change = &change, .node = node}, NULL) == 0)
        return g_steal_pointer(&node);
    node_set_queued(node, false);
    node_remove(node);
    backlog_hide(dir, name);
    return NULL;
}

bool write_back_unlink(struct node *node)
{
    struct queued_change *held;

    if (!begin(node, AMEND_NAME, &held))
        return false;
    if (held && !held->replaced)
        return backlog_withdraw(node->fs, held) == 0;
    if (!held && !node->object)
        return true;
    /* Its readers need the object. One whose content was journaled has none that do. */
    if (!held && node->file)
        return false;

    struct object *doomed = held ? held->replaced : node->object;
    struct change change = {.kind = CHANGE_DELETE, .name = (char *)doomed->name};

    return backlog_add(node->fs, &(struct queued_change){.change = &change, .replaced = doomed},
                       held) == 0;
}

/* It has never been in the bucket, so it may as well go there under its new name. */
static TASK_FN bool redirect(struct queued_change *held, struct object *replaced,
                             const char *new_path)
{
    struct change change = *held->change;
    struct queued_change put = *held;

    change.name = (char *)new_path;
    put.change = &change;
    put.replaced = replaced;
    return backlog_add(held->node->fs, &put, held) == 0;
}

static TASK_FN bool move_later(struct node *node, struct object *replaced, const char *new_path)
{
    struct object *source = node->object;

    /* Whatever reads the object would have to follow it. */
    if (!source || node->file || !source->has_crc32c || source->unfinalized ||
        node_links_by_body(node))
        return false;

    struct change change = {.kind = CHANGE_MOVE,
                            .name = (char *)new_path,
                            .from = (char *)source->name,
                            .source = source->version,
                            .size = source->size,
                            .crc32c = source->crc32c};
    struct queued_change move = {
        .change = &change, .replaced = replaced, .source = source, .node = node};

    return backlog_add(node->fs, &move, NULL) == 0;
}

bool write_back_rename(struct node *node, struct node *victim, const char *new_path)
{
    struct queued_change *held;

    if (!node->fs->backlog || backlog_permit_change(node->fs, new_path) < 0)
        return false;
    if (victim &&
        (backlog_await(victim) < 0 || !has_plain_name(victim) || (victim->object && victim->file)))
        return false;
    if (!begin(node, AMEND_NAME, &held))
        return false;

    struct object *replaced = victim ? victim->object : NULL;

    if (held && !held->replaced && node->file->journaled == node->file->revision)
        return redirect(held, replaced, new_path);
    backlog_let_go(node->fs, held);
    if (held && (backlog_await(node) < 0 || !node_is_linked(node)))
        return false;
    return move_later(node, replaced, new_path);
}
