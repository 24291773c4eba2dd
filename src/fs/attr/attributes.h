/* Private to fs/: a node's type, mode, owner and times, kept in the metadata keys that gsutil,
 * gcsfuse and rclone use. A value that cannot be read counts as absent. */
#pragma once

#include "fs/node/node.h"
#include "store/attribute_keys.h"

/* Whether a key has a meaning to us or to those tools. */
bool key_is_reserved(const char *key);

bool key_holds_mtime(const char *key);

/* Whether it is a symlink whose target is the object's body. */
bool node_links_by_body(const struct node *node);

/* With the type. */
mode_t node_mode(const struct node *node);
uid_t node_owner(const struct node *node);
gid_t node_group(const struct node *node);

/* For a file or a directory. Gives no reference. */
struct fs_entry node_entry(struct node *node);

/* These add to a patch. A mode or owner that the mount would show anyway is not
 * stored, and one that the mount fixes is left alone. `mode` includes the type. */
void put_mode(GHashTable *patch, const struct fs *fs, mode_t mode);
void put_uid(GHashTable *patch, const struct fs *fs, uid_t uid);
void put_gid(GHashTable *patch, const struct fs *fs, gid_t gid);
void put_device(GHashTable *patch, dev_t device);
void put_mtime(GHashTable *patch, struct timespec time);
/* NULL has it follow the mtime. */
void put_atime(GHashTable *patch, const struct timespec *time);

/* A patch moves an object's update time, which stands in for an mtime that no key holds. This
 * stores that mtime, unless `patch` sets another. */
void keep_mtime(GHashTable *patch, const struct node *node);
