/* Private to fs/: attributes that the caller may not store, such as under a VM's read-write scope.
 *
 * They stay in the node's `unsaved`, and the node stays in the cache. So they follow a rename, go
 * up with the file's next content, and end when another client replaces it. Beyond a share of the
 * cache, the oldest are forgotten. */
#pragma once

#include "fs/node/node.h"

/* Keeps what `node` has unsaved. Warns once for each mount. */
void kept_add(struct node *node);
