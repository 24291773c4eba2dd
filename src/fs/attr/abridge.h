/* Private to fs/: keeps the nodes that the kernel holds small.
 *
 * Only the kernel can release them, and an object's metadata may be twenty times its node. So once
 * they fill the metadata share, a file that has much of it keeps only the keys of its attributes.
 * Whatever shows the other keys, or carries them over to a new object, must restore them first. */
#pragma once

#include "fs/node/node.h"

/* For a node that the kernel is about to get. Does nothing if anyone but the caller holds it. */
void node_abridge(struct node *node);

/* Costs a request if the node is abridged or undescribed, and fails with -ESTALE if its object is
 * gone. It stays whole while it is held. The caller has no claim. */
TASK_FN int node_restore(struct node *node);
