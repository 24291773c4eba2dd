#include "program/await_bucket.h"

#include "base/error.h"
#include "cli/sidecar.h"
#include "store/call/retry.h"

/* Starting afresh this often keeps the store's own pauses short. */
#define LONGEST_TRY (10 * SECOND)
/* A last try begins at the deadline, so a server that came up in time is never missed. */
#define LAST_TRY (2 * SECOND)
#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (5 * SECOND)

static int64_t patience_of(const struct options *options)
{
    if (options->mount_timeout > 0)
        return options->mount_timeout;
    /* Whoever keeps the daemon in the foreground can also end it. A boot cannot. */
    return options->retry.at_mount && options->foreground ? FOREVER : START_UP_PATIENCE;
}

static bool may_pass(const GError *failure, const struct options *options)
{
    if (failure->code == ETIMEDOUT)
        return true;
    /* Unless told to wait for a metadata server, assume there is none, and a user is waiting. */
    if (failure->code == ENOKEY)
        return options->retry.at_mount || options->mount_timeout > 0;
    return options->retry.at_mount && (failure->code == EACCES || failure->code == ENOENT);
}

static TASK_FN bool keep_trying(struct store *store, const struct options *options,
                                struct service_manager *service_manager, GError **error)
{
    int64_t patience = patience_of(options);
    int64_t start = g_get_monotonic_time();
    g_autoptr(GError) cause = NULL;

    for (unsigned tries = 0;; tries++) {
        int64_t left = patience - (g_get_monotonic_time() - start);
        int64_t allowed = left > 0 ? MIN(left, LONGEST_TRY) : LAST_TRY;
        g_autoptr(GError) failure = NULL;

        if (store_verify(store, allowed, &failure))
            return true;
        if (!may_pass(failure, options)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        /* A try that was cut short knows less than the one before. */
        if (!cause || failure->code != ETIMEDOUT || allowed == LONGEST_TRY) {
            g_clear_error(&cause);
            cause = g_steal_pointer(&failure);
        }
        if (left <= 0)
            return fail_with(error, cause->code, "gave up after %g s: %s",
                             (double)patience / SECOND, cause->message);

        log_warning("Still waiting to mount: %s", cause->message);
        service_manager_report_setback(service_manager, cause);
        left = patience - (g_get_monotonic_time() - start);
        task_sleep(CLAMP(left, 0, retry_doubled(FIRST_PAUSE, tries, LONGEST_PAUSE)));
    }
}

bool await_bucket(struct store *store, const struct options *options,
                  struct service_manager *service_manager, GError **error)
{
    if (keep_trying(store, options, service_manager, error))
        return true;
    sidecar_reword_refusal(options->app_name, error);
    return false;
}
