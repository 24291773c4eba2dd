/* The cache's own directory and the names in it; see docs/disk-cache.md. Every call blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* The version of the format is part of the name, so versions never meet. */
#define CACHE_DIRECTORY "gcsfuse-c-cache-v1"
#define CACHE_SHARDS 256

/* `g_auto(descriptor) fd = ...` is closed when it goes out of scope, unless it is negative. */
typedef int descriptor;
static inline void descriptor_clear(const descriptor *fd)
{
    if (*fd >= 0)
        close(*fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(descriptor, descriptor_clear)

/* A descriptor or a negative errno: -EPERM if it is another user's, -ENOTDIR if it is a symlink.
 * It is opened for each use, since anyone may delete a cache at any time. */
int cache_directory_open(const char *path);

/* The same, after making it and the directories that lead to it if need be. */
int cache_directory_make(const char *path);
