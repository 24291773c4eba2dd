/* For a back end's `verify`: trying a bucket for a limited time, and saying what stood in the way.
 */
#pragma once

#include "store/backend.h"

struct probe {
    /* Makes a cheap call. Logs no failure, but leaves the latest there, also when cancelled. */
    TASK_FN int (*call)(struct store *store, struct call_failure *failure);
    /* One line, to free with g_free, that names the cause and what to do. `result` is that of
     * `call`, or -ETIMEDOUT if it was still trying. */
    char *(*explain)(struct store *store, int result, const struct call_failure *failure);
};

/* As store_verify. */
TASK_FN bool probe_bucket(struct store *store, const struct probe *probe, int64_t patience,
                          GError **error);
