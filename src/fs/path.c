/* Where a node is in the mount, as a person would write it. */
#include "fs/fs.h"
#include "fs/node/node.h"

char *fs_path_of(const struct node *node)
{
    GString *path = g_string_new(NULL);
    bool linked = node_is_linked(node);

    for (; node && *node->name; node = node->parent)
        g_string_prepend_c(g_string_prepend(path, node->name), '/');
    if (!linked)
        g_string_prepend(path, "(gone)");
    return g_string_free(path->len > 0 ? path : g_string_append_c(path, '/'), false);
}
