#include "fs/metadata.h"

#include <errno.h>

#include "fs/attributes.h"
#include "fs/file.h"
#include "fs/write_back.h"
#include "store/object_size.h"

GHashTable *changes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void changes_put(GHashTable *changes, const char *key, char *value)
{
    g_hash_table_insert(changes, g_strdup(key), value);
}

const char *node_metadata(const struct node *node, const char *key)
{
    void *value;

    if (node->unsaved && g_hash_table_lookup_extended(node->unsaved, key, NULL, &value))
        return value;
    return node->object ? pairs_get(node->object->metadata, key) : NULL;
}

static void copy_change(void *key, void *value, void *changes)
{
    changes_put(changes, key, g_strdup(value));
}

void changes_put_all(GHashTable *changes, GHashTable *more)
{
    g_hash_table_foreach(more, copy_change, changes);
}

void metadata_defer(struct node *node, GHashTable *changes)
{
    node->unsaved = node->unsaved ?: changes_new();
    changes_put_all(node->unsaved, changes);
}

void metadata_defer_mtime(struct node *node)
{
    g_autoptr(GHashTable) changes = changes_new();

    if (node->modified.tv_sec)
        put_mtime(changes, node->modified);
    node->modified = (struct timespec){0};
    metadata_defer(node, changes);
}

static gboolean changes_nothing(void *key, void *value, void *node)
{
    return g_strcmp0(node_metadata(node, key), value) == 0;
}

static TASK_FN int save_in_new_marker(struct node *dir, GHashTable *changes, struct object **marker)
{
    struct store *store = dir->fs->store;
    g_autofree char *name = node_path(dir, "");
    g_autoptr(GPtrArray) metadata = metadata_merge(NULL, changes);
    struct store_target target = {.name = name, .metadata = (pairs)metadata->pdata};
    AUTO(object) theirs = NULL;
    int result = store_upload(store, &target, &(struct store_body){0}, marker);

    if (result == -ESTALE && store_stat(store, name, &theirs) == 0)
        return store_patch(store, theirs, changes, marker);
    return result;
}

static TASK_FN int save_in_bucket(struct node *node, GHashTable *changes)
{
    AUTO(object) saved = NULL;
    int result = -ESTALE;

    if (node_is_linked(node) && node->object)
        result = store_patch(node->fs->store, node->object, changes, &saved);
    else if (node_is_linked(node))
        result = save_in_new_marker(node, changes, &saved);
    if (result == -ESTALE || result == -ENOENT) {
        node_expire(node);
        return -ESTALE;
    }
    if (result < 0)
        return result;

    AUTO(object) sized = object_keeping_size(saved, node->object ?: saved);

    node_update(node, sized);
    /* What waits for the close of an appended file must not undo these. */
    if (node->unsaved)
        metadata_defer(node, changes);
    return 0;
}

int metadata_save(struct node *node, GHashTable *changes)
{
    g_hash_table_foreach_remove(changes, changes_nothing, node);
    if (g_hash_table_size(changes) == 0 || write_back_metadata(node, changes))
        return 0;

    int result = node->pending ? backlog_settle(node) : 0;

    if (result < 0)
        return result;
    /* The root of a bucket has no object to hold them. */
    if (node == node->fs->root || node->removed || file_is_dirty(node)) {
        metadata_defer(node, changes);
        return 0;
    }
    keep_mtime(changes, node);
    return save_in_bucket(node, changes);
}
