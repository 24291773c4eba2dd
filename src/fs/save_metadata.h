/* Private to fs/: getting a patch of metadata into the bucket. */
#pragma once

#include "fs/node/node.h"

enum if_denied {
    DENIED_FAILS,
    DENIED_IS_KEPT /* see attr/kept.h */
};

/* Applies the patch in the bucket, or defers it if a commit is due. The node must be locked. */
TASK_FN int metadata_save(struct node *node, GHashTable *patch, enum if_denied if_denied);
