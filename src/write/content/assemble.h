/* Copies the bytes that a map names, wherever they are, into one piece of memory. */
#pragma once

#include "write/content/remote.h"

/* `map` is the caller's own, and no longer than PREFETCHER_MAX_READ. Fails as prefetcher_read does,
 * with the disk's errno, or with -ENOSPC if some of the bytes have been shed. */
TASK_FN int map_assemble(const struct map *map, char *data);
