/* Private to fs/: the inode numbers that programs see.
 *
 * A node's number is a digest of its name and of its directory's number, so every mount gives an
 * untouched file the same one. Once given it stays with the node, whatever is written to it and
 * wherever it moves. If another live node has that number, the newcomer gets a spare. Numbers are
 * unique in the process, and so across the buckets of a dynamic mount. */
#pragma once

#include "fs/node/node.h"

uint64_t node_number(struct node *node);

/* For a node that is about to be evicted. A number that its name would not lead back to is set
 * aside for the name's next node, until it is no longer among the latest so kept. */
void node_keep_number(struct node *node);

/* For a node that is about to be freed. */
void node_release_number(struct node *node);

/* Gives a new node the number that an earlier daemon showed for it, unless that is 0. */
void node_inherit_number(struct node *node, uint64_t number);
