/* Private to fs/: with --shared-locks, a file that is open to write, or has been locked, keeps its
 * node when another mount replaces its object, and takes on the new content. Its descriptors must
 * go on working, as those of a database do from one transaction to the next. */
#pragma once

#include "fs/node/node.h"

bool follow_applies(const struct node *node);

/* Records that `object` has its name now. */
void follow_note(struct node *node, const struct object *object);

/* Takes on what was noted, in the kernel too, unless the file has changes of its own. For any node.
 * The caller has no claim. */
TASK_FN void follow_catch_up(struct node *node);

/* The same after asking the bucket. A file whose name is gone is detached. */
TASK_FN int follow_refresh(struct node *node);

/* The same for a read, which the kernel's pages are waiting for. They are dropped at the next of
 * the two calls above. */
TASK_FN int follow_refresh_content(struct node *node);
