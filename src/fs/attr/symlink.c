/* Reading the target of a symlink, in either of the forms that gcsfuse writes. */
#include <errno.h>

#include "base/crc32c.h"
#include "fs/attr/attr.h"
#include "fs/attr/attributes.h"
#include "fs/attr/metadata.h"

static bool is_body_of(const struct object *object, const char *text)
{
    return text && object->has_crc32c && object->size == strlen(text) &&
           object->crc32c == crc32c_extend(0, text, object->size);
}

static TASK_FN int read_body(struct node *node, char **target)
{
    AUTO(object) object = object_ref(node->object);

    if (object->size >= PATH_MAX)
        return -ENAMETOOLONG;

    g_autofree char *body = g_malloc0(object->size + 1);
    struct iovec whole = {body, object->size};
    struct store_range range = {.object = object, .iov = &whole, .count = 1};
    int result = object->size > 0 ? store_read(node->fs->store, &range) : 0;

    if (result == -ESTALE)
        node_detach(node);
    if (result == 0)
        *target = g_steal_pointer(&body);
    return result;
}

int fs_readlink(struct node *node, char **target)
{
    const char *in_key = node_metadata(node, KEY_SYMLINK_TARGET);

    /* The body wins, but usually repeats the key, which saves a request. */
    if (node_links_by_body(node) && !is_body_of(node->object, in_key))
        return read_body(node, target);
    if (!in_key)
        return -EINVAL;
    if (strlen(in_key) >= PATH_MAX)
        return -ENAMETOOLONG;
    *target = g_strdup(in_key);
    return 0;
}
