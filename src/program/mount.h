/* Builds the parts of a mount, serves it, and takes them down in the opposite order. */
#pragma once

#include "base/task.h"
#include "cli/options.h"
#include "program/succession/deed.h"
#include "program/succession/succession.h"

/* Returns false with `error` set if it could not start, and false alone if changes were lost. */
TASK_FN bool run_mount(const struct options *options, struct succession *succession,
                       struct deed *deed, GError **error);
