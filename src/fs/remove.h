/* Private to fs/: what removing and replacing have in common. */
#pragma once

#include "fs/node/node.h"

/* Asks the bucket whether anything is under `prefix`, and fails with -ENOTEMPTY if so. `marker` is
 * the object of that name, or NULL. */
TASK_FN int check_empty(struct store *store, const char *prefix, struct object **marker);
