/* Sends runs of a large file as parts while the program is still writing, and holds the program to
 * the pace of that. A part that fails leaves its bytes where they were, for the commit to send. */
#pragma once

#include "write/state.h"

/* For a commit that has just begun: sends the end of the file beside any parts that are under way,
 * and waits for them all. Returns 0 or -ECANCELED. */
TASK_FN int early_parts_finish(struct draft *draft);
