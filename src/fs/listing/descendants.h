/* Private to fs/: puts a page of a recursive listing into the tree. No I/O. */
#pragma once

#include "fs/node/node.h"

/* Learns the names that `page` proves to exist beneath `top`, and rules out none. Its request
 * `began` at the name `start`, or at the first if that is NULL. What it cannot settle is left for
 * lookups: a file that a directory may shadow, and all in a directory that has changed since. */
void descendants_learn(struct node *top, const struct store_page *page, const char *start,
                       int64_t began);
