#include "program/settings.h"

#include <unistd.h>

static int64_t duration_of(int64_t seconds)
{
    return seconds < 0 ? FOREVER : seconds * SECOND;
}

bool has_mount_option(const struct options *options, const char *name)
{
    return g_ptr_array_find_with_equal_func(options->mount_options, name, g_str_equal, NULL);
}

struct budget budget_of(const struct options *options)
{
    return budget_divide(options->memory_limit_mib * MIB, g_get_num_processors());
}

struct http_config http_config_of(const struct options *options, const struct budget *budget)
{
    return (struct http_config){
        .connections = budget->connections,
        .threads = budget->transfer_threads,
        .user_agent = "gcsfuse-c/" GCSFUSE_VERSION,
    };
}

struct log_config log_config_of(const struct options *options)
{
    struct log_config log = options->log;

    log.mount_id = options->mount_id;
    log.rotation = (struct log_rotation){.max_mib = options->log_rotate.max_size_mib,
                                         .backups = options->log_rotate.backup_count,
                                         .compress = options->log_rotate.compress};
    return log;
}

struct auth_config auth_config_of(const struct options *options)
{
    return (struct auth_config){
        .anonymous = options->anonymous_access,
        .token_url = options->token_url,
        .reuse_token_from_url = options->reuse_token_from_url,
        .key_file = options->key_file,
    };
}

struct store_config store_config_of(const struct options *options, const struct budget *budget,
                                    const char *bucket)
{
    return (struct store_config){
        .endpoint = options->custom_endpoint,
        .grpc_endpoint = options->grpc_endpoint,
        .connections = budget->connections,
        .assume_flat = !options->enable_hns,
        .finalize = options->finalize_for_rapid,
        .bucket = bucket,
        .prefix = options->only_dir,
        .billing_project = options->billing_project,
    };
}

struct staging_config staging_config_of(const struct options *options, const struct budget *budget)
{
    return (struct staging_config){
        .temp_dir = options->temp_dir,
        .parallel_uploads = options->parallel_uploads,
        .connections = budget->connections,
    };
}

struct fs_config fs_config_of(const struct options *options, const struct budget *budget)
{
    /* The one user of such a mount could not use files that showed as someone else's. */
    bool is_private = geteuid() != 0 && !has_mount_option(options, "allow_other");

    return (struct fs_config){
        .uid = options->uid < 0 && is_private ? getuid() : options->uid,
        .gid = options->gid < 0 && is_private ? getgid() : options->gid,
        .file_mode = options->file_mode,
        .dir_mode = options->dir_mode,
        .implicit_dirs = options->implicit_dirs,
        .finalize = options->finalize_for_rapid,
        .ttl = duration_of(options->metadata_ttl_secs),
        .negative_ttl = duration_of(options->negative_ttl_secs),
        .cache_bytes = budget->metadata_bytes,
    };
}
