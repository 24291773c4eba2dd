#include "write/merge.h"

static void add_pair(void *key, void *value, void *list)
{
    if (value) {
        g_ptr_array_add(list, key);
        g_ptr_array_add(list, value);
    }
}

GPtrArray *metadata_merge(const struct object *object, GHashTable *changes)
{
    GPtrArray *list = g_ptr_array_new();

    for (pairs pair = object ? object->metadata : NULL; pair && *pair; pair += 2)
        if (!changes || !g_hash_table_contains(changes, pair[0]))
            add_pair((void *)pair[0], (void *)pair[1], list);
    if (changes)
        g_hash_table_foreach(changes, add_pair, list);
    g_ptr_array_add(list, NULL);
    return list;
}
