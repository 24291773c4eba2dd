/* Refusing, before a mount, the local paths that could not work. */
#pragma once

#include "cli/options.h"

/* Checks that the mount point is a directory, that the temp directory is writable, and that
 * none of our directories, nor the log, is inside the mount, where the daemon would wait on itself.
 * Call it before log_open, which creates the log file. */
bool paths_check(const struct options *options, GError **error);
