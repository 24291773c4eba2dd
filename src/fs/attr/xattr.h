/* Private to fs/: the metadata that stands for an xattr. */
#pragma once

#include "fs/node/node.h"

/* 0 if an xattr of this name may be set or removed. */
int xattr_check_name(const char *name);

/* For such a name: adds to a patch what fs_setxattr is to do, or says why it cannot. */
int put_xattr(GHashTable *patch, const struct node *node, const char *name, GBytes *value,
              int flags);

/* Whether a metadata key shows as an xattr, and so means nothing to the mount itself. */
bool key_holds_xattr(const char *key);
