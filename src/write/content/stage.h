/* Copies what a program writes into buffers. */
#pragma once

#include "write/content/buffer.h"

#define STAGE_MAX MIB

/* Returns in `staged` a map of `extent` that holds `data`. `tail` is the caller's counted buffer
 * with room left, or NULL. Yields only if the pool is full, to write straight to the disk. Fails
 * with the disk's errno if writers hold too much of the pool for a wait to help. */
TASK_FN int stage_bytes(struct shelf *shelf, struct buffer **tail, struct extent extent,
                        const char *data, struct map **staged);

void stage_drop_tail(struct buffer **tail);
