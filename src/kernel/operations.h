/* Private to kernel/: the handlers, which decode a request, call fs/ and reply. The session's
 * user data is the `struct fs`. */
#pragma once

#include <fuse_lowlevel.h>

extern const struct fuse_lowlevel_ops kernel_operations;
