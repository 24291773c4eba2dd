/* Private to fs/: giving out new names. */
#pragma once

#include "fs/node/node.h"

/* Gives the object name for a new `name` in `dir`, or says why there can be none. */
int name_new_object(const struct node *dir, const char *name, enum node_kind kind, char **path);
