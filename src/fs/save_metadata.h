/* Private to fs/: getting a patch of metadata into the bucket. */
#pragma once

#include "fs/node/node.h"

/* Applies the patch in the bucket, or defers it if a commit is due. The node must be locked. */
TASK_FN int metadata_save(struct node *node, GHashTable *patch);
