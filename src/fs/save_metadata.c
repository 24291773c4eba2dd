#include "fs/save_metadata.h"

#include <errno.h>

#include "base/log.h"
#include "fs/attr/attributes.h"
#include "fs/attr/kept.h"
#include "fs/attr/metadata.h"
#include "fs/node/open_file.h"
#include "fs/write_back/defer.h"
#include "store/object_size.h"
#include "store/rights.h"

static gboolean changes_nothing(void *key, void *value, void *node)
{
    return g_strcmp0(node_metadata(node, key), value) == 0;
}

static TASK_FN int save_in_new_marker(struct node *dir, GHashTable *patch, struct object **marker)
{
    struct store *store = dir->fs->store;
    g_autofree char *name = node_path(dir, "");
    g_autoptr(GPtrArray) metadata = metadata_merge(NULL, patch);
    struct store_target target = {.name = name, .metadata = (pairs)metadata->pdata};
    AUTO(object) theirs = NULL;
    int result = store_upload(store, &target, &(struct store_body){0}, marker);

    if (result == -ESTALE && store_stat(store, name, &theirs) == 0)
        return store_patch(store, theirs, patch, marker);
    return result;
}

static TASK_FN int save_in_bucket(struct node *node, GHashTable *patch)
{
    AUTO(object) saved = NULL;
    int result = -ESTALE;

    if (node_is_linked(node) && node->object)
        result = store_patch(node->fs->store, node->object, patch, &saved);
    else if (node_is_linked(node))
        result = save_in_new_marker(node, patch, &saved);
    if (result == -ESTALE || result == -ENOENT) {
        node_expire(node);
        return -ESTALE;
    }
    if (result < 0)
        return result;

    AUTO(object) sized = object_keeping_size(saved, node->object ?: saved);

    if (node->kind == NODE_FILE && !object_same_version(sized, node->object))
        file_repin(node, sized);
    else
        node_update(node, sized);
    /* What waits for the close of an appended file must not undo these. */
    if (node->unsaved)
        metadata_defer(node, patch);
    return 0;
}

/* Tools such as git and cp stop at a failed chmod, so one who may write at all is spared that. */
static TASK_FN int keep_denied(struct node *node, GHashTable *patch, enum if_denied if_denied)
{
    g_autofree char *name = node->object ? g_strdup(node->object->name) : node_path(node, "");

    if (if_denied == DENIED_FAILS || !store_may(node->fs->store, STORE_CREATE, name)) {
        log_error("Cannot change the metadata of %s: permission is denied. That needs "
                  "storage.objects.update, and on a VM the scope cloud-platform.",
                  name);
        return -EACCES;
    }
    metadata_defer(node, patch);
    kept_add(node);
    return 0;
}

int metadata_save(struct node *node, GHashTable *patch, enum if_denied if_denied)
{
    g_hash_table_foreach_remove(patch, changes_nothing, node);
    if (g_hash_table_size(patch) == 0 || write_back_metadata(node, patch))
        return 0;

    int result = node->queued ? backlog_await(node) : 0;

    if (result < 0)
        return result;
    /* The root of a bucket has no object to hold them. */
    if (node == node->fs->root || node->removed || file_is_dirty(node)) {
        metadata_defer(node, patch);
        return 0;
    }
    keep_mtime(patch, node);
    result = save_in_bucket(node, patch);
    return result == -EACCES ? keep_denied(node, patch, if_denied) : result;
}
