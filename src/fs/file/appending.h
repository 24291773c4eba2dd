/* Private to fs/: files whose objects grow by appending. Such a commit carries no metadata, and a
 * patch costs far more than a flush, so the mtime and the size wait for the close. */
#pragma once

#include "fs/file/handle.h"

/* Starts sending what has been written, if there is enough, and waits while that is far behind. */
TASK_FN void appending_keep_pace(struct handle *handle);

/* The rest need the node locked. */

/* Has the node's object show what its draft has appended to it, be that part of a failed commit. */
void appending_note_growth(struct node *node);

/* Before a commit: records the size that it will leave if it is `closing`, and otherwise none. */
void appending_defer_size(struct node *node, bool closing);

/* After a commit that only appended: patches in what it had no way to carry. */
TASK_FN int appending_save_metadata(struct node *node, bool closing);

/* For the close of a clean file whose last commit was not `closing`. */
TASK_FN void appending_close(struct node *node);

/* For when no writer is left. */
TASK_FN void appending_end(struct node *node);
