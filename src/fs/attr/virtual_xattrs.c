#include "fs/facts.h"

#include "fs/file.h"
#include "store/describe.h"

/* Where it is, or will be once the bucket has caught up. */
static char *uri_of(const struct node *node)
{
    if (!node_is_linked(node))
        return NULL;

    g_autofree char *name = node->kind == NODE_DIR ? node_path(node, "")
                            : node->pending        ? node_path(node->parent, node->name)
                                                   : file_object_name(node);

    return describe_uri(node->fs->store, name);
}

static TASK_FN char *location_of(const struct node *node)
{
    return describe_location(node->fs->store);
}

/* A file that is ahead of the bucket has no object that its facts would be true of. */
static bool is_its_object(const struct node *node)
{
    return node->kind == NODE_FILE && node->object && !node->pending && !node->removed &&
           !file_is_dirty(node);
}

/* Each has one of the two functions. */
static const struct fact {
    const char *key;
    TASK_FN char *(*of_node)(const struct node *node);
    char *(*of_object)(const struct object *object);
} facts[] = {
    {"gcsfuse.uri", .of_node = uri_of},
    {"gcsfuse.location", .of_node = location_of},
    {"gcsfuse.generation", .of_object = describe_generation},
    {"gcsfuse.crc32c", .of_object = describe_crc32c},
    {"gcsfuse.storage_class", .of_object = describe_storage_class},
};

static const struct fact *find_fact(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        if (g_str_equal(facts[i].key, key))
            return &facts[i];
    return NULL;
}

bool fact_is_named(const char *key)
{
    return find_fact(key) != NULL;
}

char *fact_of(const struct node *node, const char *key)
{
    const struct fact *fact = find_fact(key);

    if (!fact || node->fs->hub)
        return NULL;
    if (fact->of_node)
        return fact->of_node(node);
    return is_its_object(node) ? fact->of_object(node->object) : NULL;
}
