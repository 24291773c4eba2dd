/* The one retry policy: exponential backoff with jitter. Pure: the caller draws the random
 * numbers and does the waiting. */
#pragma once

#include <stdbool.h>

#include "base/units.h"

#define RETRY_FIRST_PAUSE (40 * MILLISECOND)
#define RETRY_LONGEST_PAUSE (30 * SECOND)
#define RETRY_PACED_PAUSE (200 * MILLISECOND)
#define RETRY_PACED_TRIES 8
#define RETRY_MOST_BAD_REPLIES 4
#define RETRY_GIVE_UP ((int64_t)(-1))

enum setback {
    SETBACK_TRANSIENT,   /* a busy server or a failed connection: retried for ever */
    SETBACK_INTERRUPTED, /* the same, but bytes were gained first: resumed at once */
    SETBACK_TOO_SOON,  /* a name changed too often: a second cures it, so the first pauses are even
                        */
    SETBACK_BAD_REPLY, /* malformed, or a wrong checksum: it may well stay so */
};

/* The history of one operation. All zeros before its first try. */
struct retry {
    unsigned failures; /* since it last gained anything */
    unsigned bad_replies;
    unsigned too_soon;
};

bool retry_is_transient_status(int http_status);

/* Records a failed try, and returns how long to wait before the next, or RETRY_GIVE_UP. `jitter`
 * is a random number from 0 to 1. */
int64_t retry_pause(struct retry *retry, enum setback setback, double jitter);

/* `start` doubled `times` times, but no more than `limit`. */
int64_t retry_doubled(int64_t start, unsigned times, int64_t limit);
