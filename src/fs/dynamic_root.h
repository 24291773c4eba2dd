/* Private to fs/: the root of a dynamic mount, whose children are the roots of other filesystems,
 * one for each bucket that has been looked up. It cannot be listed or changed. */
#pragma once

#include "fs/node/node.h"

TASK_FN int dynamic_root_lookup(struct fs *fs, const char *bucket, struct fs_entry *entry);

/* The filesystem of a bucket that an earlier daemon had open. */
TASK_FN struct fs *dynamic_root_reopen(struct fs *fs, const char *bucket);

/* A new list of `fs`, which may be of any kind, and then of its buckets. */
GList *filesystems_of(struct fs *fs);

/* Each does to every bucket what fs.h says. */
TASK_FN void dynamic_root_commit_open_files(struct dynamic_root *dynamic_root);
TASK_FN int dynamic_root_sync(struct dynamic_root *dynamic_root);
void dynamic_root_note_heard(struct dynamic_root *dynamic_root);
void dynamic_root_cancel_chores(struct dynamic_root *dynamic_root);
void dynamic_root_note_hang_up(struct dynamic_root *dynamic_root, bool in_use);
TASK_FN bool dynamic_root_finish(struct dynamic_root *dynamic_root);
TASK_FN void dynamic_root_free(struct dynamic_root *dynamic_root);
