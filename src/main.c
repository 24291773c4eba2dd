/* Wires the parts together. */
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/budget.h"
#include "cli/daemon.h"
#include "cli/paths.h"
#include "kernel/session.h"

#define START_UP_PATIENCE (30 * SECOND)

struct program {
    struct options options;
    GError *error; /* why it could not start */
    bool lost_changes;

    struct budget budget;
    struct pool *pool;
    struct http_client *http;
    struct read_ahead *read_ahead;
    struct staging *staging;
    struct auth *auth;
    struct store *store;
    struct fs *fs;
};

static int64_t duration_of(int64_t seconds)
{
    return seconds < 0 ? FOREVER : seconds * SECOND;
}

static bool has_mount_option(const struct options *options, const char *name)
{
    return g_ptr_array_find_with_equal_func(options->mount_options, name, g_str_equal, NULL);
}

static struct fs_config fs_config_of(const struct program *program)
{
    const struct options *options = &program->options;
    /* The one user of such a mount could not use files that showed as someone else's. */
    bool is_private = geteuid() != 0 && !has_mount_option(options, "allow_other");

    return (struct fs_config){
        .uid = options->uid < 0 && is_private ? getuid() : options->uid,
        .gid = options->gid < 0 && is_private ? getgid() : options->gid,
        .file_mode = options->file_mode,
        .dir_mode = options->dir_mode,
        .implicit_dirs = options->implicit_dirs,
        .ttl = duration_of(options->metadata_ttl_secs),
        .negative_ttl = duration_of(options->negative_ttl_secs),
        .cache_bytes = program->budget.metadata_bytes,
    };
}

static TASK_FN void serve(struct program *program)
{
    struct session_config config = {.source = program->options.bucket,
                                    .mount_point = program->options.mount_point,
                                    .options = program->options.mount_options};
    struct session *session = session_new(&config, program->fs, &program->error);

    if (!session)
        return;
    if (store_verify(program->store, START_UP_PATIENCE, &program->error) &&
        session_mount(session, &program->error)) {
        daemon_report_ready();
        program->lost_changes = !session_serve(session);
    }
    session_free(session);
}

static TASK_FN void open_bucket(struct program *program)
{
    const struct options *options = &program->options;
    struct store_config store = {.endpoint = options->custom_endpoint,
                                 .grpc_endpoint = options->grpc_endpoint,
                                 .connections = program->budget.connections,
                                 .assume_flat = !options->enable_hns,
                                 .finalize = options->finalize_for_rapid,
                                 .bucket = options->bucket,
                                 .prefix = options->only_dir,
                                 .billing_project = options->billing_project};
    struct staging_config staging = {.temp_dir = options->temp_dir,
                                     .parallel_uploads = options->parallel_uploads,
                                     .connections = program->budget.connections};
    struct fs_config fs = fs_config_of(program);

    program->store = store_new(&store, program->http, program->auth);
    program->read_ahead = read_ahead_new(program->pool, program->budget.connections);
    program->staging = staging_new(&staging, program->pool, program->read_ahead);
    program->fs = fs_new(&fs, program->store, program->staging);
    serve(program);
    fs_free(program->fs);
    staging_free(g_steal_pointer(&program->staging));
    read_ahead_free(g_steal_pointer(&program->read_ahead));
    store_free(program->store);
}

static void make_room(void *arg, enum pool_use use, size_t missing)
{
    struct program *program = arg;
    size_t freed = program->read_ahead ? read_ahead_evict(program->read_ahead, use, missing) : 0;

    if (freed < missing && program->staging)
        staging_evict(program->staging, use, missing - freed);
}

static TASK_FN void run(void *arg)
{
    struct program *program = arg;
    const struct options *options = &program->options;
    struct budget budget = budget_divide(options->memory_limit_mib * MIB, g_get_num_processors());
    struct http_config http = {.connections = budget.connections,
                               .threads = budget.transfer_threads,
                               .user_agent = "gcsfuse-c/" GCSFUSE_VERSION};
    struct auth_config auth = {.anonymous = options->anonymous_access,
                               .key_file = options->key_file};

    program->budget = budget;
    program->pool = pool_new(budget.pool_bytes);
    pool_set_evictor(program->pool, make_room, program);
    program->http = http_client_new(&http);
    program->auth = auth_new(&auth, program->http, &program->error);
    if (program->auth) {
        open_bucket(program);
        auth_free(program->auth);
    }
    http_client_free(program->http);
    pool_free(program->pool);
}

static void prepare_process(void)
{
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    /* Dying of these would leave a dead mount. gcsfuse's users send the last two to get profiles.
     */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);

    /* Fixed thresholds and few arenas keep freed heap from piling up past the memory limit. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static void start(struct program *program)
{
    if (!paths_check(&program->options, &program->error))
        return;
    if (!program->options.foreground)
        daemon_detach();
    if (!log_open(&program->options.log, &program->error))
        return;
    prepare_process();
    task_run_main(run, program);
}

int main(int argc, char **argv)
{
    struct program program = {0};

    if (options_parse(&program.options, argc, argv, &program.error) == OPTIONS_RUN)
        start(&program);

    bool failed = program.error != NULL;

    if (failed)
        daemon_report_failure(program.error->message);
    log_close();
    g_clear_error(&program.error);
    options_clear(&program.options);
    return failed || program.lost_changes ? EXIT_FAILURE : EXIT_SUCCESS;
}
