/* Private to fs/: renaming a directory in one step, where the bucket can. */
#pragma once

#include "fs/node/node.h"

/* As move_tree, but all or nothing. -EOPNOTSUPP if the bucket has no folders. */
TASK_FN int move_folder(struct node *dir, const char *prefix, const struct object *marker);
