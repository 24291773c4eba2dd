/* Making sure of a bucket before it is mounted. */
#include "base/error.h"
#include "store/backend.h"
#include "store/gcs/json/explain.h"
#include "store/gcs/json/objects.h"

/* A mount starts without the layout rather than wait longer for it. */
#define LAYOUT_PATIENCE (2 * SECOND)

struct probe {
    struct api *api;
    struct call_failure failure;
    struct waitq done;
};

static TASK_FN int run_probe(void *arg)
{
    struct probe *probe = arg;
    int result = api_probe(probe->api, &probe->failure);

    waitq_wake_all(&probe->done);
    return result;
}

bool store_verify(struct store *store, int64_t patience, GError **error)
{
    struct probe probe = {.api = &store->api};
    struct task_group group = {0};

    layout_prefetch(&store->layout);
    task_group_spawn(&group, run_probe, &probe);

    int waited = waitq_wait(&probe.done, patience);

    task_group_cancel(&group);

    int result = task_group_join(&group);

    if (result == 0) {
        layout_await(&store->layout, LAYOUT_PATIENCE);
        return true;
    }
    if (waited == -ECANCELED)
        return fail_with(error, ECANCELED, "interrupted while waiting for the bucket");
    if (result == -ECANCELED)
        result = -ETIMEDOUT;

    g_autofree char *line = explain_failure(&store->api, result, &probe.failure);

    return fail_with(error, -result, "%s", line);
}
