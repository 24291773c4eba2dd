/* --supervise: a small parent that holds the mount's descriptors, and starts the same program with
 * the same config again whenever the daemon dies. */
#pragma once

#include "cli/options.h"
#include "program/succession/succession.h"

/* What the supervisor and the slots of requests take out of --memory-limit. */
#define SUPERVISOR_MEMORY (2 * MIB)

/* Returns only in the first daemon, whose `succession` it has filled in, or on failure. The parent
 * ends as its last daemon does. Call it before any thread exists, and before the log is open. */
bool supervisor_start(const struct options *options, struct succession *succession, GError **error);

/* For the daemon; without a supervisor they do nothing. From the first, a crash is survived. The
 * second says that the mount is ending. */
void supervisor_entrust(struct succession *succession);
void supervisor_dismiss(const struct succession *succession);
