/* Private to fs/: asks for the metadata that listings leave out, where they do. A program that
 * looks at one listed file after another, as `ls -l` does, has the next ones asked for side by
 * side. */
#pragma once

#include "fs/node/node.h"

/* For a linked node that node_is_undescribed. Whoever else wants it meanwhile sees it `asking`. It
 * expires if its object is gone or the request fails. Only the second is returned. */
TASK_FN int descriptions_fetch(struct node *node);

/* Notes that a program has looked at a linked node, described or not. Does not yield. */
void descriptions_note_use(struct node *node);
