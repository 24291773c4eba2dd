#include "store/call/tries.h"

#include <errno.h>

#include "base/metrics.h"

int tries_run(const struct tries *tries, struct retry *retry)
{
    *retry = (struct retry){.rules = tries->service->retry};
    for (unsigned count = 1;; count++) {
        struct try_outcome outcome = tries->make(tries->arg, retry);

        if (outcome.pause == RETRY_GIVE_UP)
            return outcome.result;
        if (count == tries->most)
            return -EIO;
        if (tries->uploads && retry_is_overdue(retry, g_get_monotonic_time(), outcome.pause))
            return -EIO;
        if (outcome.warning)
            log_about(SEVERITY_WARNING, tries->service, tries->action, tries->name,
                      "%s; trying again", outcome.warning);
        metrics.retries[RETRY_CAUSE_OTHER_ERRORS] += !outcome.routine;
        if (outcome.pause > 0 && task_sleep(outcome.pause) < 0)
            return -ECANCELED;
    }
}
