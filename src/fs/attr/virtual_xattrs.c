#include "fs/attr/virtual_xattrs.h"

#include "fs/node/open_file.h"
#include "store/describe.h"

/* Where it is, or will be once the bucket has caught up. */
static char *uri_of(const struct node *node)
{
    if (!node_is_linked(node))
        return NULL;

    g_autofree char *name = node->kind == NODE_DIR ? node_path(node, "")
                            : node->queued         ? node_path(node->parent, node->name)
                                                   : file_object_name(node);

    return describe_uri(node->fs->store, name);
}

static TASK_FN char *location_of(const struct node *node)
{
    return describe_location(node->fs->store);
}

/* A file that is ahead of the bucket has no object that these would be true of. */
static bool is_its_object(const struct node *node)
{
    return node->kind == NODE_FILE && node->object && !node->queued && !node->removed &&
           !file_is_dirty(node);
}

/* Each has one of the two functions. */
static const struct virtual_xattr {
    const char *key;
    TASK_FN char *(*of_node)(const struct node *node);
    char *(*of_object)(const struct object *object);
} xattrs[] = {
    {"gcsfuse.uri", .of_node = uri_of},
    {"gcsfuse.location", .of_node = location_of},
    {"gcsfuse.generation", .of_object = describe_version},
    {"gcsfuse.crc32c", .of_object = describe_crc32c},
    {"gcsfuse.storage_class", .of_object = describe_storage_class},
};

static const struct virtual_xattr *find(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(xattrs); i++)
        if (g_str_equal(xattrs[i].key, key))
            return &xattrs[i];
    return NULL;
}

bool virtual_xattr_is_named(const char *key)
{
    return find(key) != NULL;
}

char *virtual_xattr_of(const struct node *node, const char *key)
{
    const struct virtual_xattr *xattr = find(key);

    if (!xattr || node->fs->dynamic_root)
        return NULL;
    if (xattr->of_node)
        return xattr->of_node(node);
    return is_its_object(node) ? xattr->of_object(node->object) : NULL;
}
