/* The policy for a change that could not be made: whether to try it again, and when. No I/O. */
#pragma once

#include <stdbool.h>

#include "base/units.h"

/* How long the bucket may go on refusing a change before that is a failure. */
#define REFUSAL_PATIENCE (5 * MINUTE)
#define REFUSAL_GIVE_UP (-1)

/* All zeros is a change that has met none. */
struct refusal {
    int error; /* the latest */
    int64_t since;
    int64_t deadline; /* 0 while only this machine has been in the way */
};

/* Whether `error` can never pass: another client came first, or our content is gone. */
bool refusal_is_final(int error);

/* Whether it says that this machine has run short of something, which has no deadline. */
bool refusal_is_shortage(int error);

/* Records `error`, and returns the pause before the next try, or REFUSAL_GIVE_UP. */
int64_t refusal_pause(struct refusal *refusal, int error, int64_t now, int64_t patience);
