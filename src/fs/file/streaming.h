/* Private to fs/: ties an upload that begins while a file is being written to the file's name. */
#pragma once

#include "fs/file/handle.h"

/* Call it after each write. Begins such an upload once the draft calls for one. */
TASK_FN void streaming_consider(struct node *node);

/* Whether a file has such an upload. */
bool streaming_holds_name(const struct node *node);

/* For `node`, a file or a directory that is claimed and about to be renamed: abandons the uploads
 * at or under it, which begin again under their new names. -ENOSPC, and nothing is abandoned, if
 * one of them holds the only copy of its bytes. */
int streaming_release_names(struct node *node);
