#include "store/call/retry.h"

#include <glib.h>
#include <math.h>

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

static int64_t grown(const struct retry_rules *rules, int64_t start, unsigned times)
{
    int64_t limit = MIN(rules->longest_pause ?: RETRY_LONGEST_PAUSE, YEAR);
    double pause = (double)start * pow(rules->multiplier ?: 2, times);

    return pause < (double)limit ? (int64_t)pause : limit;
}

int64_t retry_pause(struct retry *retry, enum setback setback, double jitter)
{
    const struct retry_rules *rules = &retry->rules;

    if (setback == SETBACK_INTERRUPTED) {
        retry->failures = 0;
        retry->failing_since = 0;
        return 0;
    }
    if (setback == SETBACK_BAD_REPLY && ++retry->bad_replies >= RETRY_MOST_BAD_REPLIES)
        return RETRY_GIVE_UP;

    int64_t longest;

    if (setback == SETBACK_TOO_SOON) {
        unsigned times = ++retry->too_soon;

        longest = grown(rules, RETRY_PACED_PAUSE, times - MIN(times, RETRY_PACED_TRIES));
    } else {
        longest = grown(rules, RETRY_FIRST_PAUSE, retry->failures++);
    }
    if (rules->most_tries > 0 && retry->failures + retry->too_soon >= rules->most_tries)
        return RETRY_GIVE_UP;

    /* Only half is random, so that an unlucky draw cannot hammer a struggling server. */
    int64_t half = longest / 2;

    return half + (int64_t)(jitter * (double)half);
}

bool retry_is_overdue(struct retry *retry, int64_t now, int64_t pause)
{
    int64_t deadline = retry->rules.upload_deadline;

    retry->failing_since = retry->failing_since ?: now;
    return deadline > 0 && now + pause - retry->failing_since > deadline;
}
