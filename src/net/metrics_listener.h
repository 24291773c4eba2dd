/* Serves GET /metrics over HTTP, one request a connection. Anyone may connect, so a client gets a
 * fixed amount of memory and time, and a newcomer to a full house displaces the oldest. */
#pragma once

#include "base/task.h"

#define METRICS_MAX_CLIENTS 8
#define METRICS_MAX_REQUEST (8 * KIB)
#define METRICS_PATIENCE (10 * SECOND)

struct metrics_listener;

/* Listens on every interface. A connection lasts at most `patience`. */
TASK_FN struct metrics_listener *metrics_listener_new(int port, int64_t patience, GError **error);
/* Takes NULL too. */
TASK_FN void metrics_listener_free(struct metrics_listener *listener);
