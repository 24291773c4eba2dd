/* Waiting, before a mount, for a network, a metadata server or a permission that is late. */
#pragma once

#include "cli/options.h"
#include "cli/service_manager.h"
#include "store/store.h"

/* How long a bucket has to answer when the user names no time. */
#define START_UP_PATIENCE (30 * SECOND)

/* store_verify, tried for as long and on such failures as `options` ask. */
TASK_FN bool await_bucket(struct store *store, const struct options *options,
                          struct service_manager *service_manager, GError **error);
