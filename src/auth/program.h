/* Running a program of the user's for what it prints. */
#pragma once

#include "base/task.h"

/* Runs it with no terminal, input or error output, and appends what it prints to `output`. Returns
 * 0 once it has ended, with `status` as waitpid gives it. Otherwise it and its children have been
 * killed: -ETIMEDOUT, -EFBIG if it printed more than `limit`, or -ECANCELED. Only -ENOEXEC, for a
 * program that cannot be started, sets `error`. */
TASK_FN int program_run(char **argv, char **environment, int64_t timeout, size_t limit,
                        GString *output, int *status, GError **error);
