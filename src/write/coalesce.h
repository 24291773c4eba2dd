/* Keeps scattered small writes from filling memory with the spans that track them. */
#pragma once

#include "write/state.h"

/* Call it once `written` is in the content. Does not yield. */
void coalesce_note_write(struct draft *draft, struct extent written);

/* Copies into one buffer each block that those calls found crowded. A failure changes nothing. */
TASK_FN void coalesce_crowded(struct draft *draft);
