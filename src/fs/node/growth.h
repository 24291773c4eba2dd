/* Private to fs/: the sizes of unfinalized objects, which other clients may be appending to.
 *
 * The size that a listing gives for one lags, so no node ever has it. A writer that closes the file
 * records its size in a metadata key; without that key the object is measured. */
#pragma once

#include "fs/node/node.h"

#define KEY_CLOSED_SIZE "gcsfuse-c-size"

/* Puts true sizes in the page, and takes out objects that turn out to be gone. */
TASK_FN int growth_size_page(struct store *store, struct store_page *page);

/* Whether another client could make it longer at any moment, as far as this mount would show. */
bool growth_is_possible(const struct node *node);

/* Measures a locked file that is about to be opened, unless that was begun after `arrived`. -ESTALE
 * if the kernel has to look it up again first. */
TASK_FN int growth_check_on_open(struct node *node, int flags, pid_t thread, int64_t arrived);

/* Measures a file that is open for reading, unless that was done lately. */
TASK_FN int growth_follow(struct node *node);
