/* Private to fs/: what has a name now, from the cache or the bucket. */
#pragma once

#include "fs/node.h"

/* Ends the name under which a file shows when a directory has its own. */
#define SHADOWED_SUFFIX "\n"

/* Looks up the name of a linked node, which renews or detaches one that has expired. */
TASK_FN int lookup_again(struct node *node);

/* Whether the name is that of the hidden directory of parts. */
bool is_scratch(const struct node *dir, const char *name);
