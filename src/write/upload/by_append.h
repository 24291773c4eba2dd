/* Publishing a draft in a bucket whose objects are written by appending. */
#pragma once

#include "write/state.h"

/* Publishes `draft->committing` and relocates it. */
TASK_FN int commit_by_append(struct draft *draft, const struct store_target *target,
                             struct object **made);

/* Points the content at a scratch copy of `base`, made by reading it. */
TASK_FN int copy_by_append(struct draft *draft, const struct object *base);
