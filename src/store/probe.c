#include "store/probe.h"

#include <errno.h>

#include "base/error.h"

struct probing {
    struct store *store;
    const struct probe *probe;
    struct call_failure failure;
    struct waitq done;
};

static TASK_FN int run_probe(void *arg)
{
    struct probing *probing = arg;
    int result = probing->probe->call(probing->store, &probing->failure);

    waitq_wake_all(&probing->done);
    return result;
}

bool probe_bucket(struct store *store, const struct probe *probe, int64_t patience, GError **error)
{
    struct probing probing = {store, probe};
    struct task_group group = {0};

    task_group_spawn(&group, run_probe, &probing);

    int waited = waitq_wait(&probing.done, patience);

    task_group_cancel(&group);

    int result = task_group_join(&group);

    if (result == 0)
        return true;
    if (waited == -ECANCELED)
        return fail_with(error, ECANCELED, "interrupted while waiting for the bucket");
    if (result == -ECANCELED)
        result = -ETIMEDOUT;

    g_autofree char *line = probe->explain(store, result, &probing.failure);

    return fail_with(error, -result, "%s", line);
}
