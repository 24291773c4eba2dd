/* RFC 3339 times, to the nanosecond. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Takes any zone offset, and NULL. Leaves `time` alone on failure. */
bool timestamp_parse(const char *text, struct timespec *time);

/* In UTC, with no trailing zeros in the fraction. Times beyond the years 1 to 9999 are clamped. */
char *timestamp_format(struct timespec time);

struct timespec timestamp_now(void);

/* Microseconds that never go back, and that also pass while the machine is suspended. */
int64_t boot_clock(void);

/* A date as HTTP writes it, in seconds; 0 if it is NULL or malformed. */
time_t timestamp_parse_http(const char *text);

/* Negative, 0 or positive, as `a` is before, at or after `b`. */
int timestamp_compare(struct timespec a, struct timespec b);

/* A moment as a person writes it: RFC 3339, a date, an age such as 2d or 1h30m, or "now". What has
 * no zone is local, and a date is its first instant. */
bool timestamp_parse_moment(const char *text, struct timespec now, struct timespec *moment);
#define MOMENT_FORMS "a time such as 2026-03-01T12:00:00Z, a date, an age such as 2d, or now"
