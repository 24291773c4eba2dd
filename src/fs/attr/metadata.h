/* Private to fs/: a node's metadata keys, which are its object's with any unsaved patch on top.
 * A patch maps a key to its new value, or to NULL to remove it. */
#pragma once

#include "fs/node/node.h"

GHashTable *patch_new(void);
/* Copies `key` and takes `value`. */
void patch_put(GHashTable *patch, const char *key, char *value);
void patch_put_all(GHashTable *patch, GHashTable *more);

/* The value of a key, or NULL. */
const char *node_metadata(const struct node *node, const char *key);

/* Has the patch go up with the node's next commit. */
void metadata_defer(struct node *node, GHashTable *patch);
/* The same for the time of the last write. */
void metadata_defer_mtime(struct node *node);

/* `object`'s keys with `patch` made, as `pairs` in `->pdata`. Either may be NULL. The strings
 * are borrowed. */
GPtrArray *metadata_merge(const struct object *object, GHashTable *patch);
