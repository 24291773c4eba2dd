#include "fs/attr/metadata.h"

#include "fs/attr/attributes.h"

GHashTable *patch_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void patch_put(GHashTable *patch, const char *key, char *value)
{
    g_hash_table_insert(patch, g_strdup(key), value);
}

const char *node_metadata(const struct node *node, const char *key)
{
    void *value;

    if (node->unsaved && g_hash_table_lookup_extended(node->unsaved, key, NULL, &value))
        return value;
    return node->object ? pairs_get(node->object->metadata, key) : NULL;
}

static void copy_pair(void *key, void *value, void *patch)
{
    patch_put(patch, key, g_strdup(value));
}

void patch_put_all(GHashTable *patch, GHashTable *more)
{
    g_hash_table_foreach(more, copy_pair, patch);
}

void metadata_defer(struct node *node, GHashTable *patch)
{
    node->unsaved = node->unsaved ?: patch_new();
    patch_put_all(node->unsaved, patch);
}

void metadata_defer_mtime(struct node *node)
{
    g_autoptr(GHashTable) patch = patch_new();

    if (node->modified.tv_sec)
        put_mtime(patch, node->modified);
    node->modified = (struct timespec){0};
    metadata_defer(node, patch);
}

static void add_pair(void *key, void *value, void *list)
{
    if (value) {
        g_ptr_array_add(list, key);
        g_ptr_array_add(list, value);
    }
}

GPtrArray *metadata_merge(const struct object *object, GHashTable *patch)
{
    GPtrArray *list = g_ptr_array_new();

    for (pairs pair = object ? object->metadata : NULL; pair && *pair; pair += 2)
        if (!patch || !g_hash_table_contains(patch, pair[0]))
            add_pair((void *)pair[0], (void *)pair[1], list);
    if (patch)
        g_hash_table_foreach(patch, add_pair, list);
    g_ptr_array_add(list, NULL);
    return list;
}
