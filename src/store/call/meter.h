/* Counts calls under the names that gcsfuse gives them. */
#pragma once

#include "base/metrics.h"

/* Counts a call that has just ended. `action` is its name in the log. */
void meter_call(const char *action, int64_t began);
