/* Private to fs/locks/: getting into the bucket what the next holder of a lock may look for. */
#pragma once

#include "fs/node/state.h"

/* Sends the files in the set `owed`, which it empties, then all closed files and the backlog. Those
 * files wait while `kept`, the locks that stay, keep everybody out, since they may be half written.
 * Fails if something has been refused that may yet be sent; such a file stays in `owed`. */
TASK_FN int send_owed(struct fs *fs, GHashTable *owed, const GArray *kept);
