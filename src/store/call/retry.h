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
    SETBACK_TRANSIENT,   /* a busy server or a failed connection: by default retried for ever */
    SETBACK_INTERRUPTED, /* the same, but bytes were gained first: resumed at once */
    SETBACK_TOO_SOON,    /* a name changed too often, which a second cures: even pauses first */
    SETBACK_BAD_REPLY,   /* malformed, or a wrong checksum: it may well stay so */
};

/* What a user may change. 0 gives the default. */
struct retry_rules {
    int64_t most_tries; /* in a row that gain nothing; by default there is no limit */
    int64_t longest_pause;
    double multiplier;
    int64_t upload_deadline; /* for retrying one piece of an upload; by default there is none */
    int64_t upload_silence;  /* after which that piece is sent again */
};

/* The history of one operation. All zeros before its first try, but for the rules. */
struct retry {
    struct retry_rules rules;
    int64_t failing_since; /* 0 until retry_is_overdue is asked, and again after any gain */
    unsigned failures;     /* since it last gained anything */
    unsigned bad_replies;
    unsigned too_soon;
};

bool retry_is_transient_status(int http_status);

/* Records a failed try, and returns how long to wait before the next, or RETRY_GIVE_UP. `jitter`
 * is a random number from 0 to 1. */
int64_t retry_pause(struct retry *retry, enum setback setback, double jitter);

/* For an upload whose try has just failed, after retry_pause: whether the next, `pause` from `now`,
 * would begin past the deadline. That counts from the first failure, so slowness is no fault. */
bool retry_is_overdue(struct retry *retry, int64_t now, int64_t pause);

/* `start` doubled `times` times, but no more than `limit`. */
int64_t retry_doubled(int64_t start, unsigned times, int64_t limit);
