/* Private to fs/: a node's metadata keys, which are its object's with any unsaved changes on top.
 * A table of changes maps a key to its new value, or to NULL to remove it. */
#pragma once

#include "fs/node.h"
#include "write/merge.h"

GHashTable *changes_new(void);
/* Copies `key` and takes `value`. */
void changes_put(GHashTable *changes, const char *key, char *value);
void changes_put_all(GHashTable *changes, GHashTable *more);

/* The value of a key, or NULL. */
const char *node_metadata(const struct node *node, const char *key);

/* Has the changes go up with the node's next commit. */
void metadata_defer(struct node *node, GHashTable *changes);
/* The same for the time of the last write. */
void metadata_defer_mtime(struct node *node);

/* Makes the changes in the bucket, or defers them if a commit is due. The node must be locked. */
TASK_FN int metadata_save(struct node *node, GHashTable *changes);
