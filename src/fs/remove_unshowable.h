/* Private to fs/: removing objects that no path can reach, such as `d//x` and `d/../x`. */
#pragma once

#include "store/store.h"

/* Deletes them from the directory `prefix`, if they are all that it holds besides its marker.
 * Otherwise it deletes nothing, and gives -ENOTEMPTY. */
TASK_FN int remove_unshowable(struct store *store, const char *prefix);
