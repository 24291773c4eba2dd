/* Private to fs/: refusing at open a write that the bucket would deny, since nobody hears the close
 * of a shell's redirection. Under write-back the backlog deals with refusals, and these allow all.
 */
#pragma once

#include "fs/node/node.h"

/* These two return 0, -EACCES or -ECANCELED. `flags` are those of open(2). */
TASK_FN int permit_creation(struct fs *fs, const char *path);
TASK_FN int permit_opening(struct node *node, int flags);

/* Whether the first object of that name would also be its last. */
TASK_FN bool is_written_once(struct fs *fs, const char *path);
