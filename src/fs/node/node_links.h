/* Private to the files that implement node.h, and to estate/ and catalog/: the steps that they
 * share. */
#pragma once

#include "fs/node/node.h"

/* Both take the name from whatever had it. The second returns a reference to a new node. */
void node_join_parent(struct node *node, struct node *dir);
struct node *node_add_child(struct node *dir, const char *name, enum node_kind kind,
                            const struct object *object, int64_t known_at);

/* The node is held, and in no directory's table. */
void node_set_name(struct node *node, const char *name);

/* The node is held. `object` may be NULL. What readers have checked of the same content carries
 * over. */
void node_set_object(struct node *node, const struct object *object);

/* Makes a directory local or not, as its state and its children require. */
void node_refresh_locality(struct node *dir);
