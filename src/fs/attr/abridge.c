#include "fs/attr/abridge.h"

#include <errno.h>

#include "fs/attr/attributes.h"
#include "fs/attr/xattr.h"
#include "fs/node/claim.h"

/* To drop less would not be worth the request that brings it back. */
#define LEAST_SAVING 512

static bool is_abridged(const struct node *node)
{
    return node->object && (node->object->abridged || node->object->undescribed);
}

/* Returns the bytes of the pairs that are left out of `kept`. */
static size_t keep_attributes(pairs metadata, GPtrArray *kept)
{
    size_t dropped = 0;

    for (pairs pair = metadata; pair && *pair; pair += 2) {
        if (key_holds_xattr(pair[0])) {
            dropped += strlen(pair[0]) + strlen(pair[1]) + 2 * (sizeof *pair + 1);
        } else {
            g_ptr_array_add(kept, (char *)pair[0]);
            g_ptr_array_add(kept, (char *)pair[1]);
        }
    }
    g_ptr_array_add(kept, NULL);
    return dropped;
}

static void replace_object(struct node *node, const struct object *object)
{
    int64_t known_at = node->known_at;

    node_update_quietly(node, object);
    node->known_at = known_at;
}

void node_abridge(struct node *node)
{
    if (node->fs->held_bytes <= node->fs->config.cache_bytes || node->refs > 1 ||
        node->kind != NODE_FILE || !node->object || node->object->unfinalized || node->unsaved ||
        object_footprint(node->object) < LEAST_SAVING)
        return;

    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    struct object model = *node->object;

    if (keep_attributes(model.metadata, kept) < LEAST_SAVING)
        return;
    model.metadata = (pairs)kept->pdata;
    model.abridged = true;

    AUTO(object) abridged = object_new(&model);

    replace_object(node, abridged);
}

int node_restore(struct node *node)
{
    AUTO(object) whole = NULL;
    CLAIM(claim);

    if (is_abridged(node))
        claim_node(&claim, node);
    if (!is_abridged(node))
        return 0;

    int result = store_stat(node->fs->store, node->object->name, &whole);

    if (result == -ENOENT || (result == 0 && !object_same_version(whole, node->object))) {
        node_expire(node);
        return -ESTALE;
    }
    if (result == 0)
        replace_object(node, whole);
    return result;
}
