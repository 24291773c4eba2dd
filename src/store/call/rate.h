/* A limit on how much may be used in a second. Pure: the caller tells the time and does the
 * waiting. */
#pragma once

#include "base/units.h"

/* Starts with a second's worth in hand, and never saves up more. */
struct rate {
    double per_second; /* 0: no limit */
    double paid_until; /* when all that has been taken will have been earned */
};

/* Takes `amount`, and returns how long to wait before using it. Takers are served in order. */
int64_t rate_take(struct rate *rate, double amount, int64_t now);

/* Returns what was taken and then not used. */
void rate_give_back(struct rate *rate, double amount);
