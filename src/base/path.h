/* What a path that the user has named stands for. */
#pragma once

#include <glib.h>

/* N for /dev/fd/N, and otherwise -1. */
int path_descriptor(const char *path);

/* Appends the whole file, which may be a pipe or a device, to `text`. Blocks. Returns 0 or a
 * negative errno, which is -EFBIG once `text` would be longer than `limit`. */
int path_read(const char *path, size_t limit, GString *text);
