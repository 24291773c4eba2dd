#include "store/call/rate.h"

#include <glib.h>

static double time_to_earn(const struct rate *rate, double amount)
{
    return rate->per_second > 0 ? amount / rate->per_second * SECOND : 0;
}

int64_t rate_take(struct rate *rate, double amount, int64_t now)
{
    rate->paid_until = MAX(rate->paid_until, (double)now) + time_to_earn(rate, amount);
    return (int64_t)CLAMP(rate->paid_until - (double)(now + SECOND), 0, (double)YEAR);
}

void rate_give_back(struct rate *rate, double amount)
{
    rate->paid_until -= time_to_earn(rate, amount);
}
