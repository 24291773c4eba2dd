#include "program/mount.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/metrics.h"
#include "cli/daemon.h"
#include "cli/sidecar.h"
#include "kernel/session.h"
#include "kernel/succession.h"
#include "net/metrics_listener.h"
#include "program/as_of.h"
#include "program/await_bucket.h"
#include "program/configs.h"
#include "program/control_handlers.h"
#include "program/mount_state.h"
#include "program/succession/supervisor.h"
#include "read/guess.h"

/* Callers are waiting, and the store goes on to learn in the background what it has not by then. */
#define SUCCESSOR_PATIENCE (2 * SECOND)
#define STALE_START_PATIENCE (2500 * MILLISECOND)

static struct store *new_store(const struct mount *mount, const char *bucket)
{
    return store_of(mount->options, &mount->budget, bucket, mount->http, mount->auth);
}

static void keep_store(struct mount *mount, struct store *store, const char *bucket)
{
    struct store_config config = store_config_of(mount->options, bucket);

    g_autofree char *endpoint = endpoint_identity_of(mount->options);

    config.endpoint = endpoint;
    g_ptr_array_add(mount->stores, store);
    if (mount->cache)
        cache_add_store(mount->cache, store, &config);
}

/* Programs look for all kinds of names in a directory, and most need not reach the server. */
static bool could_be_a_bucket(const char *name)
{
    return g_regex_match_simple("^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]\\z", name, G_REGEX_RAW, 0);
}

static TASK_FN int open_on_demand(void *arg, const char *bucket, bool was_open,
                                  struct store **store)
{
    struct mount *mount = arg;
    g_autoptr(GError) error = NULL;

    if (!could_be_a_bucket(bucket))
        return -ENOENT;
    *store = new_store(mount, bucket);
    if (store_verify(*store, was_open ? SUCCESSOR_PATIENCE : START_UP_PATIENCE, &error) ||
        was_open) {
        keep_store(mount, *store, bucket);
        return 0;
    }
    log_at(error->code == ENOENT ? SEVERITY_DEBUG : SEVERITY_WARNING, "%s", error->message);
    store_free(*store);
    return error->code == ENOKEY ? -EACCES : -error->code;
}

/* The names that are kept on disk depend on the instant, so that is settled first. */
static TASK_FN bool turn_back(struct mount *mount, GError **error)
{
    struct store *store = mount->stores->pdata[0];
    struct deed *deed = mount->deed;

    if (!deed->instant && await_bucket(store, mount->options, mount->service_manager, error))
        deed->instant = as_of_resolve(store, mount->options, error);
    if (deed->instant)
        as_of_apply(store, deed->instant);
    return deed->instant != NULL;
}

static TASK_FN struct fs *new_fs(struct mount *mount, GError **error)
{
    const struct options *options = mount->options;
    struct fs_config config = fs_config_of(options, &mount->budget);

    config.read_ahead = mount->read_ahead;
    config.page_cache = &mount->page_cache;
    config.watcher = &mount->watcher;
    if (!as_of_check(options, error))
        return NULL;
    if (!options->bucket)
        return fs_new_dynamic(&config, mount->staging, open_on_demand, mount);
    keep_store(mount, new_store(mount, options->bucket), options->bucket);
    if (options->as_of && !turn_back(mount, error))
        return NULL;
    config.view = mount->deed->instant ?: "";
    return fs_new(&config, mount->stores->pdata[0], mount->staging);
}

/* A mount that has something stale to serve need not wait for the server. */
static TASK_FN bool starts_cut_off(const struct mount *mount)
{
    g_autoptr(GError) failure = NULL;

    if (!mount->options->serve_stale || !fs_has_names_on_disk(mount->fs) ||
        store_verify(mount->stores->pdata[0], STALE_START_PATIENCE, &failure) ||
        failure->code != ETIMEDOUT)
        return false;
    fs_note_outage(mount->fs);
    return true;
}

static TASK_FN bool verify_bucket(const struct mount *mount, GError **error)
{
    if (!mount->options->bucket || mount->options->as_of || starts_cut_off(mount))
        return true;

    struct store *store = mount->stores->pdata[0];

    if (!await_bucket(store, mount->options, mount->service_manager, error))
        return false;
    return !mount->options->shared_locks || store_honours(store, CONDITIONS_FOR_LOCKS) ||
           fail_with(error, ENOTSUP,
                     "--shared-locks would not be safe: the server was not seen to honour the "
                     "conditions of uploads and deletions; `gcsfuse --check` says which");
}

static TASK_FN bool mount_prepared(const struct mount *mount, struct session *session,
                                   GError **error)
{
    if (mount->options->metadata_prefetch == METADATA_PREFETCH_SYNC)
        fs_preload(mount->fs);
    if (mount->options->metadata_prefetch == METADATA_PREFETCH_ASYNC)
        fs_start_preload(mount->fs);
    return session_mount(session, error);
}

static TASK_FN bool open_journal(const struct mount *mount, GError **error)
{
    const struct options *options = mount->options;
    g_autofree char *endpoint = endpoint_identity_of(options);
    struct journal_config config = {options->write_back, endpoint, options->bucket,
                                    options->only_dir};

    if (!options->write_back)
        return true;
    if (!options->bucket)
        return fail_with(error, EINVAL, "--write-back keeps the journal of one bucket; name one");
    if (has_mount_option(options, "ro"))
        return fail_with(
            error, EINVAL,
            "--write-back would write to a read-only mount's bucket; leave out one of the two");
    return fs_open_journal(mount->fs, &config, mount->budget.connections, error);
}

static TASK_FN bool mount_anew(struct mount *mount, GError **error)
{
    return verify_bucket(mount, error) && fs_replay_journal(mount->fs, error) &&
           mount_prepared(mount, mount->session, error);
}

/* A mount that is in use goes on, whatever the bucket says at the moment. */
static TASK_FN bool take_over(struct mount *mount, GError **error)
{
    const struct succession *succession = mount->succession;
    bool is_reload = succession_is_reload(succession);
    g_autoptr(GError) ignored = NULL;

    if (!is_reload)
        log_error("The daemon %s; another takes over.", succession->mishap);
    if (mount->options->bucket)
        store_verify(mount->stores->pdata[0], SUCCESSOR_PATIENCE, &ignored);
    if (!(is_reload || fs_replay_journal(mount->fs, error)) ||
        !session_take_over(mount->session, error))
        return false;
    if (is_reload && succession->mishap)
        log_warning("Not reloaded: %s.", succession->mishap);
    else
        log_info("gcsfuse " GCSFUSE_VERSION " has taken over the mount.");
    if (mount->options->metadata_prefetch != METADATA_PREFETCH_DISABLED)
        fs_start_preload(mount->fs);
    return true;
}

static void replace_descriptor(int *fd, int with)
{
    if (*fd >= 0)
        close(*fd);
    *fd = MAX(with, -1);
}

static void provide_for_successor(struct mount *mount)
{
    struct succession *succession = mount->succession;

    replace_descriptor(&succession->session.estate, -1);
    replace_descriptor(&succession->program, open("/proc/self/exe", O_PATH | O_CLOEXEC));
    replace_descriptor(&succession->deed, deed_write(mount->deed, mount->options));
    supervisor_entrust(succession);
}

static void dismiss_supervisor(void *mount)
{
    supervisor_dismiss(((struct mount *)mount)->succession);
}

static TASK_FN bool serve(struct mount *mount, GError **error)
{
    const struct options *options = mount->options;
    struct session_config config = {.source = options->bucket ?: "gcsfuse",
                                    .mount_point = options->mount_point,
                                    .fd = options->mount_fd,
                                    .options = options->mount_options,
                                    .read_ahead_kib = options->max_read_ahead_kb,
                                    .on_stop_signal = service_manager_report_stopping,
                                    .hurried = sidecar_has_name(options->app_name),
                                    .direct_io = options->o_direct,
                                    .shared_locks = options->shared_locks,
                                    .page_cache = &mount->page_cache,
                                    .interruptible = !options->ignore_interrupts,
                                    .watcher = &mount->watcher,
                                    .descriptors = &mount->succession->session,
                                    .before_hang_up = dismiss_supervisor,
                                    .budget = &mount->budget,
                                    .pool = mount->pool,
                                    .control_handlers = control_handlers,
                                    .control_arg = mount};
    bool is_successor = succession_is_due(mount->succession);
    bool succeeded = false;

    mount->session = session_new(&config, mount->fs, error);
    if (!mount->session)
        return false;

    if (open_journal(mount, error) &&
        (is_successor ? take_over(mount, error) : mount_anew(mount, error))) {
        provide_for_successor(mount);
        if (!is_successor) {
            daemon_report_ready();
            service_manager_report_ready(mount->service_manager);
        }
        succeeded = session_serve(mount->session);
    }
    session_free(mount->session);

    return succeeded;
}

static void make_room(void *arg, enum pool_use use, size_t missing)
{
    struct mount *mount = arg;
    size_t freed = mount->read_ahead ? read_ahead_evict(mount->read_ahead, use, missing) : 0;

    if (freed < missing && mount->staging)
        staging_evict(mount->staging, use, missing - freed);
}

static TASK_FN bool open_cache(struct mount *mount, GError **error)
{
    struct cache_config config = cache_config_of(mount->options);

    if (config.dir)
        mount->cache = cache_new(&config, mount->pool, error);
    return mount->cache || !config.dir;
}

static TASK_FN bool run_filesystem(struct mount *mount, GError **error)
{
    struct staging_config staging = staging_config_of(mount->options, &mount->budget);

    mount->pool = pool_new(mount->budget.pool_bytes);
    if (!open_cache(mount, error)) {
        pool_free(mount->pool);
        return false;
    }
    pool_set_evictor(mount->pool, make_room, mount);
    metrics.pool = mount->pool;
    mount->read_ahead = read_ahead_new(mount->pool, mount->budget.connections);
    read_ahead_use_cache(mount->read_ahead, mount->cache);
    mount->staging = staging_new(&staging, mount->pool, mount->read_ahead);
    read_ahead_limit(mount->read_ahead, read_ahead_limit_of(mount->options));
    if (mount->options->disable_guessing)
        guess_disable(mount->read_ahead);
    guess_use_temp_dir(mount->read_ahead, mount->options->temp_dir);
    staging_limit(mount->staging, staging_limit_of(mount->options));
    mount->stores = g_ptr_array_new();
    mount->service_manager = service_manager_new(mount->options->foreground);
    mount->fs = new_fs(mount, error);

    bool succeeded = mount->fs && serve(mount, error);

    service_manager_free(mount->service_manager);
    if (mount->fs)
        fs_free(mount->fs);
    staging_free(g_steal_pointer(&mount->staging));
    read_ahead_free(g_steal_pointer(&mount->read_ahead));
    g_clear_pointer(&mount->cache, cache_free);
    for (unsigned i = 0; i < mount->stores->len; i++)
        store_free(mount->stores->pdata[i]);
    g_ptr_array_unref(mount->stores);
    metrics.pool = NULL;
    pool_free(mount->pool);
    return succeeded;
}

static TASK_FN bool run_watched(struct mount *mount, GError **error)
{
    int port = mount->options->prometheus_port;
    struct metrics_listener *listener =
        port ? metrics_listener_new(port, METRICS_PATIENCE, error) : NULL;

    metrics.memory_limit = mount->options->memory_limit_mib * MIB;

    bool succeeded = (listener || !port) && run_filesystem(mount, error);

    metrics_listener_free(listener);
    return succeeded;
}

bool run_mount(const struct options *options, struct succession *succession, struct deed *deed,
               GError **error)
{
    struct mount mount = {
        .options = options, .succession = succession, .deed = deed, .budget = budget_of(options)};
    struct http_config http = http_config_of(options, &mount.budget);
    struct auth_config auth = auth_config_of(options);
    bool succeeded = false;

    mount.http = http_client_new(&http);
    mount.auth = auth_new(&auth, mount.http, error);
    if (mount.auth) {
        succeeded = run_watched(&mount, error);
        auth_free(mount.auth);
    }
    http_client_free(mount.http);
    return succeeded;
}
