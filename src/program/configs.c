#include "program/configs.h"

#include <sys/resource.h>
#include <unistd.h>

#include "program/succession/supervisor.h"
#include "store/gcs/gcs.h"
#include "store/s3/s3.h"

static int64_t duration_of(int64_t seconds)
{
    return seconds < 0 ? FOREVER : seconds * SECOND;
}

bool has_mount_option(const struct options *options, const char *name)
{
    return g_ptr_array_find_with_equal_func(options->mount_options, name, g_str_equal, NULL);
}

static uint64_t at_most(uint64_t value, int64_t ceiling)
{
    return ceiling == NO_CEILING ? value : MIN(value, (uint64_t)ceiling);
}

/* A connection may need a descriptor for its socket and another for what it sends. */
static uint64_t connections_for_descriptors(void)
{
    struct rlimit files;

    return getrlimit(RLIMIT_NOFILE, &files) == 0 ? MAX(files.rlim_cur / 4, 1) : UINT64_MAX;
}

struct budget budget_of(const struct options *options)
{
    const struct ceilings *ceilings = &options->ceilings;
    struct budget budget = budget_divide(options->memory_limit_mib * MIB -
                                             (options->supervise ? SUPERVISOR_MEMORY : 0),
                                         g_get_num_processors());

    budget.metadata_bytes = at_most(budget.metadata_bytes, ceilings->metadata_bytes);
    budget.connections =
        at_most(MIN(budget.connections, connections_for_descriptors()), ceilings->connections);
    /* Each thread keeps connections of its own, so a ceiling must divide evenly among them. */
    budget.transfer_threads = MIN(budget.transfer_threads, budget.connections);
    budget.transfer_threads = MAX(at_most(budget.transfer_threads, ceilings->idle_connections), 1);
    if (ceilings->connections != NO_CEILING)
        budget.connections -= budget.connections % budget.transfer_threads;
    return budget;
}

size_t read_ahead_limit_of(const struct options *options)
{
    /* A blocked reader waits behind read-ahead for its turn, so keep that to a second. */
    double second = options->bytes_per_sec;

    return at_most(second > 0 ? (size_t)MIN(second, (double)INT64_MAX) : SIZE_MAX,
                   options->ceilings.read_ahead_bytes);
}

size_t staging_limit_of(const struct options *options)
{
    return at_most(SIZE_MAX, options->ceilings.write_buffer_bytes);
}

static const char *user_agent_of(const struct options *options)
{
    g_autofree char *agent = g_strconcat("gcsfuse-c/" GCSFUSE_VERSION " ", options->app_name, NULL);

    return g_intern_string(g_strchomp(agent));
}

static struct retry_rules retry_rules_of(const struct retry_options *retry)
{
    return (struct retry_rules){
        .most_tries = retry->max_attempts,
        .longest_pause = retry->max_sleep,
        .multiplier = retry->multiplier,
        .upload_deadline = retry->chunk_deadline_secs * SECOND,
        .upload_silence =
            retry->chunk_timeout_secs > 0 ? MIN(retry->chunk_timeout_secs * SECOND, YEAR) : YEAR,
    };
}

struct http_config http_config_of(const struct options *options, const struct budget *budget)
{
    int64_t idle = options->ceilings.idle_connections;

    return (struct http_config){
        .connections = budget->connections,
        .threads = budget->transfer_threads,
        .user_agent = user_agent_of(options),
        .local_address = options->local_address,
        .timeout = options->http_timeout,
        .idle_connections = CLAMP(idle, 0, budget->connections),
        .never_reuse = idle == 0,
        .never_race = options->ceilings.connections != NO_CEILING || options->ops_per_sec > 0,
    };
}

struct auth_config auth_config_of(const struct options *options)
{
    return (struct auth_config){
        .anonymous = options->anonymous_access,
        .token_url = options->token_url,
        .reuse_token_from_url = options->reuse_token_from_url,
        .key_file = options->key_file,
        .for_s3 = options->s3,
        .aws_profile = options->s3_profile,
    };
}

struct store_config store_config_of(const struct options *options, const char *bucket)
{
    return (struct store_config){
        .endpoint = options->custom_endpoint,
        .bucket = bucket,
        .prefix = options->only_dir,
        .retry = retry_rules_of(&options->retry),
        .requests_per_second = options->ops_per_sec,
        .bytes_per_second = options->bytes_per_sec,
        .move_by_copy = !options->atomic_rename,
    };
}

static struct gcs_config gcs_config_of(const struct options *options, const struct budget *budget)
{
    return (struct gcs_config){
        .billing_project = options->billing_project,
        .grpc_endpoint = options->grpc_endpoint,
        .connections = budget->connections,
        .assume_flat = !options->enable_hns,
        .finalize = options->finalize_for_rapid,
        .user_agent = user_agent_of(options),
        .local_address = options->local_address,
        .managed_folders = options->empty_managed_folders,
    };
}

static struct s3_config s3_config_of(const struct options *options, const struct budget *budget)
{
    return (struct s3_config){
        .region = options->s3_region,
        .addressing = options->s3_addressing,
        .part_size = options->s3_part_size_mib * MIB,
        .parts_at_once = options->parallel_uploads ? CLAMP(budget->connections / 2, 1, 32) : 1,
    };
}

char *endpoint_identity_of(const struct options *options)
{
    return options->s3 ? g_strconcat(S3_ENDPOINT_MARK, options->custom_endpoint, NULL)
                       : g_strdup(options->custom_endpoint);
}

struct store *store_of(const struct options *options, const struct budget *budget,
                       const char *bucket, struct http_client *http, struct auth *auth)
{
    struct store_config config = store_config_of(options, bucket);
    struct gcs_config gcs_config = gcs_config_of(options, budget);

    struct s3_config s3_config = s3_config_of(options, budget);

    if (options->s3)
        return s3_store_new(&config, &s3_config, http, auth);
    return gcs_store_new(&config, &gcs_config, http, auth);
}

struct cache_config cache_config_of(const struct options *options)
{
    const struct file_cache_options *cache = &options->file_cache;
    /* No reader waits for these downloads, so a few are enough. */
    uint64_t downloads = MIN((uint64_t)options->ceilings.cache_downloads, 4);

    return (struct cache_config){
        .dir = cache->dir,
        .max_bytes = cache->max_size_mib == NO_CEILING ? -1 : cache->max_size_mib * (int64_t)MIB,
        .include_regex = cache->include_regex,
        .exclude_regex = cache->exclude_regex,
        .whole_downloads = cache->for_range_read ? downloads : 0,
    };
}

struct staging_config staging_config_of(const struct options *options, const struct budget *budget)
{
    return (struct staging_config){
        .temp_dir = options->temp_dir,
        .parallel_uploads = options->parallel_uploads,
        .journal_dir = options->write_back,
        .saved_limit = options->recovery_limit_mib * MIB,
        .defer_uploads = !options->streaming_writes,
        .connections = budget->connections,
    };
}

struct fs_config fs_config_of(const struct options *options, const struct budget *budget)
{
    /* The one user of such a mount could not use files that showed as someone else's. */
    bool is_private = geteuid() != 0 && !has_mount_option(options, "allow_other");
    size_t backlog_bytes = options->write_back ? budget->metadata_bytes / 3 : 0;

    return (struct fs_config){
        .uid = options->uid < 0 && is_private ? getuid() : options->uid,
        .gid = options->gid < 0 && is_private ? getgid() : options->gid,
        .file_mode = options->file_mode,
        .dir_mode = options->dir_mode,
        .implicit_dirs = options->implicit_dirs,
        .finalize = options->finalize_for_rapid,
        .ttl = duration_of(options->metadata_ttl_secs),
        .negative_ttl = duration_of(options->negative_ttl_secs),
        .list_ttl = options->shared_locks ? 0 : duration_of(options->kernel_list_ttl_secs),
        .cache_bytes = budget->metadata_bytes - backlog_bytes,
        .backlog_bytes = backlog_bytes,
        .rename_limit = at_most(UINT64_MAX, options->ceilings.rename_dir_objects),
        .old_symlinks = !options->standard_symlinks,
        .create_empty = options->create_empty_file,
        .rmdir_unshowable = options->rmdir_unshowable,
        .bypasses_pages = options->o_direct,
        .refuses_links = options->disable_link,
        .shared_locks = options->shared_locks,
        .lease = options->shared_locks_lease_secs * SECOND,
        .verify_opens = options->strong_consistency_on_open,
        .read_only = has_mount_option(options, "ro"),
        .serves_stale = options->serve_stale,
        .view = "",
        .connections = budget->connections,
    };
}
