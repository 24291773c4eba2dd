/* Private to fs/: a node's metadata keys, which are its object's with any unsaved changes on top.
 * A table of changes maps a key to its new value, or to NULL to remove it. */
#pragma once

#include "fs/node.h"

GHashTable *changes_new(void);
/* Copies `key` and takes `value`. */
void changes_put(GHashTable *changes, const char *key, char *value);

/* The value of a key, or NULL. */
const char *node_metadata(const struct node *node, const char *key);

/* `object`'s keys with `changes` made, as `pairs` in `->pdata`. Either may be NULL. The strings
 * are borrowed. */
GPtrArray *metadata_merge(const struct object *object, GHashTable *changes);

/* Has the changes go up with the node's next commit. */
void metadata_defer(struct node *node, GHashTable *changes);

/* Makes the changes in the bucket, or defers them if a commit is due. The node must be locked. */
TASK_FN int metadata_save(struct node *node, GHashTable *changes);
