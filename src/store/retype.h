/* Private to store/: a content type that was guessed from a name follows that name. */
#pragma once

#include "store/store.h"

/* For an object that has just been moved from `old_name`; may replace `*moved`. The move stands
 * whatever happens here, so a failure is only logged. */
TASK_FN void retype_moved(struct store *store, const char *old_name, struct object **moved);

/* For a back end whose moves are copies: the type that `source` should have as `name`, or NULL. */
TASK_FN const char *retype_copy(const struct object *source, const char *name);
