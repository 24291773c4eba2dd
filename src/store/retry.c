#include "store/retry.h"

bool retry_is_transient_status(int http_status)
{
    return http_status == 408 || http_status == 429 || http_status / 100 == 5;
}

int64_t retry_doubled(int64_t start, unsigned times, int64_t limit)
{
    for (; times > 0 && start < limit; times--)
        start *= 2;
    return start < limit ? start : limit;
}

int64_t retry_pause(struct retry *retry, enum setback setback, double jitter)
{
    if (setback == SETBACK_INTERRUPTED) {
        retry->failures = 0;
        return 0;
    }
    if (setback == SETBACK_BAD_REPLY && ++retry->bad_replies >= RETRY_MOST_BAD_REPLIES)
        return RETRY_GIVE_UP;

    int64_t longest;

    if (setback == SETBACK_TOO_SOON) {
        unsigned times = ++retry->too_soon;
        unsigned doublings = times > RETRY_PACED_TRIES ? times - RETRY_PACED_TRIES : 0;

        longest = retry_doubled(RETRY_PACED_PAUSE, doublings, RETRY_LONGEST_PAUSE);
    } else {
        longest = retry_doubled(RETRY_FIRST_PAUSE, retry->failures++, RETRY_LONGEST_PAUSE);
    }

    /* Only half is random, so that an unlucky draw cannot hammer a struggling server. */
    int64_t half = longest / 2;

    return half + (int64_t)(jitter * (double)half);
}
