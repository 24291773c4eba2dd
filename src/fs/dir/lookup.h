/* Private to fs/: what has a name now, from the cache or the bucket. */
#pragma once

#include "fs/node/node.h"

/* Looks up the name of a linked node, which renews or detaches one that has expired. */
TASK_FN int lookup_again(struct node *node);

/* As fs_lookup, within one bucket. */
TASK_FN int lookup_entry(struct node *dir, const char *name, struct fs_entry *entry);
