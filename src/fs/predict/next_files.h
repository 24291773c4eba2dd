/* Private to fs/: fetches ahead of a program that reads a directory's files in order.
 *
 * It watches reads rather than opens, so files that the kernel has cached cost nothing. */
#pragma once

#include "fs/node/node.h"

/* Notes that the start of an open file is about to be read. Returns whether the read carries on a
 * run. Does not yield. */
bool next_files_note_read(struct node *node);

/* Takes NULL. */
void next_files_free(struct next_files *next);
