/* Private to fs/jobs/: going through the versions at a place. */
#pragma once

#include "fs/jobs/state.h"
#include "store/history.h"

typedef TASK_FN void version_visit_fn(void *arg, const struct past_version *version);

/* Calls `visit` with each version of `name`, or of all under it if it is a directory's. Those that
 * are soft-deleted come last. */
TASK_FN int versions_visit(struct store *store, const char *name, version_visit_fn *visit,
                           void *arg);

/* As an item of a job. */
json_t *version_to_json(const struct past_version *version, const char *path);
