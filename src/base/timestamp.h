/* RFC 3339 times, to the nanosecond. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Takes any zone offset, and NULL. Leaves `time` alone on failure. */
bool timestamp_parse(const char *text, struct timespec *time);
