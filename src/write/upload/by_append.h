/* Publishing a draft in a bucket whose objects are written by appending. */
#pragma once

#include "write/state.h"

/* Publishes `draft->committing` and settles it. */
TASK_FN int appending_commit(struct draft *draft, const struct store_target *target,
                             struct object **made);

/* Points the content at a scratch copy of `base`, made by reading it. */
TASK_FN int appending_copy_aside(struct draft *draft, const struct object *base);
