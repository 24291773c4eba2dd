/* What is done to a mount point from outside. All of it blocks, and may send the mount requests,
 * so none of it may run on the loop that serves that mount. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/auto.h"

/* A line of the mount table. */
struct mounted {
    char *path;
    char *bucket;
    uid_t uid;
    gid_t gid;
};

/* NULL unless the uppermost mount on `path`, which has no symlinks, is of gcsfuse's type. */
struct mounted *mount_point_find(const char *path);
/* The same for the mount that holds `path`. */
struct mounted *mount_point_find_above(const char *path);
void mounted_free(struct mounted *mounted);
DEFINE_AUTO(mounted, mounted_free)

/* Unmounts any mounts of gcsfuse's type on `path` whose daemon has died, and nothing else. */
void mount_point_clear_dead(const char *path);

/* Takes the mount out of the mount table, even if it is busy. Returns 0 or a negative errno. */
int mount_point_detach(const char *path);
