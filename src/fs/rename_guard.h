/* Private to fs/: keeps other mounts from renaming a directory from or to either of two names,
 * where that takes many moves. A guard is a note on each name, which is renewed while it is held.
 * Those of a mount that has died are taken over once they have been silent for ten seconds. */
#pragma once

#include "fs/node/state.h"

struct rename_guard;

/* Waits for its turn. Where no note can be written, it guards nothing. */
TASK_FN int rename_guard_take(struct fs *fs, const char *from, const char *to,
                              struct rename_guard **guard);
TASK_FN void rename_guard_release(struct rename_guard *guard);
