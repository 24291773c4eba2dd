/* `gcsfuse --check`: reports what a mount would meet, and mounts and changes nothing. */
#pragma once

#include "base/task.h"
#include "cli/options.h"

/* Prints a line for each finding. Returns false if a mount would fail or could not read. */
TASK_FN bool run_check(const struct options *options);
