/* Private to fs/: puts a change in the backlog instead of making it in the bucket.
 *
 * Each returns false if the change is not one that can wait, or the mount has no journal. The
 * caller then awaits the names and makes it at once. The nodes must be locked. */
#pragma once

#include "fs/write_back/backlog.h"

/* The content of a dirty file, with its unsaved metadata. */
TASK_FN bool write_back_content(struct node *node);

/* Only for a node that is itself still in the backlog. */
TASK_FN bool write_back_metadata(struct node *node, GHashTable *patch);

/* Gives a reference to the new directory, or NULL in place of false. */
TASK_FN struct node *write_back_mkdir(struct node *dir, const char *name, GHashTable *metadata,
                                      bool needs_marker);

/* For files. The caller records these two in the tree. `victim` may be NULL. */
TASK_FN bool write_back_unlink(struct node *node);
TASK_FN bool write_back_rename(struct node *node, struct node *victim, const char *new_path);
