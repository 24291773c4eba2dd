/* Private to fs/: the read-only xattrs, which say where and how a node is stored. */
#pragma once

#include "fs/node/node.h"

/* Whether the xattr user.`key` is one of them. */
bool virtual_xattr_is_named(const char *key);

/* The text of one, to free with g_free; NULL if the node has none now. */
TASK_FN char *virtual_xattr_of(const struct node *node, const char *key);
