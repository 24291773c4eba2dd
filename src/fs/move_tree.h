/* Private to fs/: renaming a directory one object at a time, with many moves in flight. */
#pragma once

#include "fs/node/node.h"

/* Moves every object under `dir`, on which nobody else has a claim, to `prefix`, where there is at
 * most `marker`. Cached nodes follow their objects. After a failure it tries to move them back;
 * whatever happens, each object has exactly one name. Past `rename_limit` it moves nothing, and
 * fails with -EMFILE. -ESTALE if the directory is gone. */
TASK_FN int move_tree(struct node *dir, const char *prefix, const struct object *marker);

/* Drops the cached objects under `dir` whose names do not match their place in the tree. */
void prune_tree(struct node *dir);
