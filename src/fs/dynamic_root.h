/* Private to fs/: the root of a dynamic mount, whose children are the roots of other filesystems,
 * one for each bucket that has been looked up. It cannot be listed or changed. */
#pragma once

#include "fs/node.h"

TASK_FN int hub_lookup(struct fs *fs, const char *bucket, struct fs_entry *entry);

/* Each does to every bucket what fs.h says. */
TASK_FN void hub_commit_open_files(struct hub *hub);
void hub_cancel_chores(struct hub *hub);
TASK_FN bool hub_finish(struct hub *hub);
TASK_FN void hub_free(struct hub *hub);
