#include "store/call/service.h"

int await_rate(struct rate *rate, double amount)
{
    int64_t wait = rate_take(rate, amount, g_get_monotonic_time());
    int result = wait > 0 ? task_sleep(wait) : 0;

    if (result < 0)
        rate_give_back(rate, amount);
    return result;
}
