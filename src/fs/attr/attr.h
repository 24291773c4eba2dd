/* The room for what metadata keys mean: attributes, symlinks and xattrs. It reads them and works
 * out patches; the operations of fs/ save those. */
#pragma once

#include "fs/node/public.h"

TASK_FN int fs_readlink(struct node *node, char **target);

TASK_FN int fs_getxattr(struct node *node, const char *name, GBytes **value);
/* The names, each ending in NUL. */
TASK_FN int fs_listxattr(struct node *node, GBytes **names);
