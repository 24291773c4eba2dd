/* Private to fs/: a node's type, mode, owner and times, from the metadata keys that gsutil,
 * gcsfuse and rclone use. A value that cannot be read counts as absent. */
#pragma once

#include "fs/node.h"

#define KEY_SYMLINK_TARGET "gcsfuse_symlink_target"
#define KEY_IS_SYMLINK "goog-reserved-file-is-symlink"

/* The value of a metadata key, or NULL. */
const char *node_metadata(const struct node *node, const char *key);

/* Whether it is a symlink whose target is the object's body. */
bool node_links_by_body(const struct node *node);

/* Gives no reference. */
struct fs_entry node_entry(struct node *node);
