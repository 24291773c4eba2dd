#include "fs/file/appending.h"

#include <errno.h>

#include "base/log.h"
#include "fs/attr/attributes.h"
#include "fs/attr/kept.h"
#include "fs/attr/metadata.h"
#include "fs/node/claim.h"
#include "fs/node/growth.h"
#include "store/append.h"
#include "store/object_size.h"
#include "write/upload/upload.h"

static const struct object *base_of(const struct node *node)
{
    return node_is_linked(node) ? node->object : NULL;
}

void appending_note_growth(struct node *node)
{
    if (!node->object)
        return;

    uint64_t size = draft_base_size(node->file->draft, node->object);
    AUTO(object) grown = object_at_size(node->object, size);

    if (grown != node->object)
        node_update_quietly(node, grown);
}

/* Under the lock, so that no rename takes the object away in the middle of an append. */
static TASK_FN void send_some(struct node *node)
{
    CLAIM(claim);

    claim_node(&claim, node);

    g_autofree char *name = file_object_name(node);
    g_autoptr(GPtrArray) metadata = metadata_merge(node->object, node->unsaved);
    struct store_target target = {.name = name,
                                  .replaces = base_of(node),
                                  .like = node->object,
                                  .metadata = (pairs)metadata->pdata};

    draft_send_early(node->file->draft, &target);
    appending_note_growth(node);
}

static TASK_FN int stream(void *arg)
{
    AUTO(handle) in_use = arg;
    struct node *node = in_use->node;

    /* The pause lets those who wait for the lock have it. */
    do
        send_some(node);
    while (task_sleep(0) == 0 && draft_can_send_early(node->file->draft, base_of(node)));
    node->file->streaming = false;
    waitq_wake_all(&node->fs->news);
    return 0;
}

void appending_keep_pace(struct handle *handle)
{
    struct node *node = handle->node;
    struct open_file *file = node->file;

    if (!file->streaming && draft_can_send_early(file->draft, base_of(node)) &&
        store_can_append(node->fs->store) && !file->streaming && !task_cancelled()) {
        file->streaming = true;
        task_group_spawn(&node->fs->chores, stream, handle_use(handle));
    }
    while (file->streaming && draft_is_behind(file->draft, base_of(node)))
        if (waitq_wait(&node->fs->news, FOREVER) < 0)
            return;
}

static void defer_size(struct node *node, char *text)
{
    g_autoptr(GHashTable) patch = patch_new();

    patch_put(patch, KEY_CLOSED_SIZE, text);
    metadata_defer(node, patch);
}

static char *size_text(uint64_t size)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT, size);
}

void appending_defer_size(struct node *node, bool closing)
{
    defer_size(node, closing ? size_text(file_size(node)) : NULL);
}

static gboolean is_saved(void *key, void *value, void *object)
{
    return g_strcmp0(pairs_get(((struct object *)object)->metadata, key), value) == 0;
}

/* Whether a program has asked for any of the patch, rather than just writing. */
static bool has_requested_key(GHashTable *patch)
{
    GHashTableIter keys;
    void *key;

    g_hash_table_iter_init(&keys, patch);
    while (g_hash_table_iter_next(&keys, &key, NULL))
        if (!key_holds_mtime(key) && !g_str_equal(key, KEY_CLOSED_SIZE))
            return true;
    return false;
}

static TASK_FN int send_patch(struct node *node)
{
    AUTO(object) reply = NULL;
    int result = store_patch(node->fs->store, node->object, node->unsaved, &reply);

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;

    AUTO(object) patched = object_keeping_size(reply, node->object);

    node_update_quietly(node, patched);
    g_clear_pointer(&node->unsaved, g_hash_table_unref);
    return 0;
}

int appending_save_metadata(struct node *node, bool closing)
{
    g_hash_table_foreach_remove(node->unsaved, is_saved, node->object);

    bool requested = has_requested_key(node->unsaved);
    /* A size that was recorded at an earlier close must go now, or a crash would leave it. */
    bool is_due = requested || g_hash_table_contains(node->unsaved, KEY_CLOSED_SIZE) ||
                  (closing && g_hash_table_size(node->unsaved) > 0);
    int result = is_due ? send_patch(node) : 0;

    if (result == -EACCES) {
        kept_add(node);
        return 0;
    }
    if (result == 0 || requested)
        return result;
    log_warning("%s has its new bytes, but its mtime and size could not be recorded: %s.",
                node->object->name, g_strerror(-result));
    return 0;
}

void appending_close(struct node *node)
{
    AUTO(object) measured = NULL;

    if (!node->file->awaits_close || file_is_dirty(node) || !node_is_linked(node))
        return;
    node->file->awaits_close = false;

    /* Another writer may have taken over since the last flush; the keys are then its to set. */
    int result = store_measure(node->fs->store, node->object, &measured);

    if (result == 0 && measured->size == node->object->size) {
        defer_size(node, size_text(measured->size));
        appending_save_metadata(node, true);
    }
    if (!node->kept)
        g_clear_pointer(&node->unsaved, g_hash_table_unref);
}

static TASK_FN void finalize(struct node *node)
{
    AUTO(object) reply = NULL;
    int result = draft_finalize(node->file->draft, node->object, &reply);

    if (result == 0) {
        /* Whether finalizing keeps the version is not documented. */
        draft_repin(node->file->draft, node->object, reply);
        node_update_quietly(node, reply);
    } else if (result != -EOPNOTSUPP) {
        log_warning("%s is complete, but could not be finalized: %s.", node->object->name,
                    g_strerror(-result));
    }
}

void appending_end(struct node *node)
{
    struct open_file *file = node->file;

    appending_close(node);
    if (node->fs->config.finalize && file->committed > 0 && growth_is_possible(node))
        finalize(node);
    draft_stop_appending(file->draft);
}
