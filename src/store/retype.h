/* Private to store/: a content type that was guessed from a name follows that name. */
#pragma once

#include "store/store.h"

/* For an object that has just been moved from `old_name`; may replace `*moved`. The move stands
 * whatever happens here, so a failure is only logged. */
TASK_FN void retype_moved(struct store *store, const char *old_name, struct object **moved);
