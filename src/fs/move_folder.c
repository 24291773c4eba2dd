#include "fs/move_folder.h"

#include "fs/node/open_file.h"
#include "store/dirs.h"

#define STATS_IN_FLIGHT 64

/* Takes references, so that none of them leaves the cache meanwhile. */
static void collect_with_objects(struct node *node, GPtrArray *nodes)
{
    GHashTableIter children;
    void *child;

    if (node->object)
        g_ptr_array_add(nodes, node_ref(node));
    if (node->kind != NODE_DIR)
        return;
    g_hash_table_iter_init(&children, node->dir->children);
    while (g_hash_table_iter_next(&children, NULL, &child))
        collect_with_objects(child, nodes);
}

static void repin(struct node *node, const struct object *object)
{
    struct timespec changed = node->changed;

    if (node->kind == NODE_FILE)
        file_repin(node, object);
    else
        node_update(node, object);
    node->changed = changed;
}

/* With no version to go by, the content and the metadata, which holds a write id, must do. */
static bool is_same_object(const struct object *known, const struct object *found)
{
    for (pairs pair = known->metadata; pair && *pair; pair += 2)
        if (g_strcmp0(pairs_get(found->metadata, pair[0]), pair[1]) != 0)
            return false;
    return known->size == found->size && known->crc32c == found->crc32c;
}

static TASK_FN int learn_version(void *arg)
{
    struct node *node = arg;
    AUTO(object) known = object_ref(node->object);
    AUTO(object) found = NULL;
    int result = store_stat(node->fs->store, known->name, &found);

    if (result == 0 && (node->kind == NODE_DIR || is_same_object(known, found)))
        repin(node, found);
    else
        node_expire(node);
    return result;
}

/* Whether a rename keeps versions is not documented, so one object is asked first, until one is
 * seen to have changed. */
static TASK_FN void learn_versions(struct fs *fs, const GPtrArray *nodes)
{
    struct task_group stats = {.limit = STATS_IN_FLIGHT};
    unsigned asked = 0;

    if (!fs->renames_change_versions) {
        struct node *sample = nodes->pdata[asked++];
        struct version before = sample->object->version;
        int result = learn_version(sample);

        if (!version_equal(sample->object->version, before))
            fs->renames_change_versions = true;
        else if (result == 0 && sample->known_at != NEVER_KNOWN)
            return;
    }
    while (asked < nodes->len)
        task_group_spawn_in_turn(&stats, learn_version, nodes->pdata[asked++]);
    task_group_join(&stats);
}

int move_folder(struct node *dir, const char *prefix, const struct object *marker)
{
    g_autofree char *from = node_path(dir, "");
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    int result = store_rename_dir(dir->fs->store, from, prefix, marker);

    if (result < 0)
        return result;
    collect_with_objects(dir, nodes);
    for (unsigned i = 0; i < nodes->len; i++) {
        struct node *node = nodes->pdata[i];
        g_autofree char *name = g_strconcat(prefix, node->object->name + strlen(from), NULL);
        AUTO(object) renamed = object_renamed(node->object, name);

        repin(node, renamed);
    }
    if (nodes->len > 0)
        learn_versions(dir->fs, nodes);
    return 0;
}
