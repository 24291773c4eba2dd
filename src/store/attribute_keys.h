/* The keys of an object's metadata that hold a file's attributes, as gsutil, gcsfuse and rclone use
 * them on Cloud Storage. A back end whose service has other customs translates them. */
#pragma once

#include <sys/stat.h>

#define KEY_SYMLINK_TARGET "gcsfuse_symlink_target"
#define KEY_IS_SYMLINK "goog-reserved-file-is-symlink"
#define KEY_MTIME "gcsfuse_mtime"
#define KEY_RCLONE_MTIME "mtime"
#define KEY_GSUTIL_MTIME "goog-reserved-file-mtime"
#define KEY_GSUTIL_ATIME "goog-reserved-file-atime"
#define KEY_MODE "goog-reserved-posix-mode"
#define KEY_UID "goog-reserved-posix-uid"
#define KEY_GID "goog-reserved-posix-gid"
/* What those cannot hold: a special type and the three bits above 0777, in octal; a device
 * number; and an atime finer than seconds. */
#define KEY_EXTRA_MODE "gcsfuse-c-mode"
#define KEY_DEVICE "gcsfuse-c-rdev"
#define KEY_ATIME "gcsfuse-c-atime"

/* What it means that KEY_MODE is absent. */
static inline mode_t default_permissions(mode_t type)
{
    return S_ISLNK(type) ? 0777 : S_ISDIR(type) ? 0755 : 0644;
}
