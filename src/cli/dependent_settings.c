#include "cli/dependent_settings.h"

#include "auth/aws_profile.h"
#include "base/environment.h"
#include "base/units.h"
#include "cli/memory_limit.h"
#include "cli/settings.h"

#include <math.h>
#include <unistd.h>

/* What gcsfuse reckons an entry of --stat-cache-capacity to cost. */
#define STAT_ENTRY_BYTES 1720

enum profile {
    PROFILE_NONE,
    PROFILE_TRAINING,
    PROFILE_SERVING,
    PROFILE_CHECKPOINTING,
};

/* The large GPU and TPU machines, for which gcsfuse changes its defaults. */
static const char *const large_machines[] = {
    "a2-megagpu-16g",
    "a2-ultragpu-8g",
    "a3-edgegpu-8g",
    "a3-highgpu-8g",
    "a3-megagpu-8g",
    "a3-ultragpu-8g",
    "a4-highgpu-8g",
    "a4-highgpu-8g-lowmem",
    "a4-highgpu-8g-nolssd",
    "a4x-highgpu-4g",
    "a4x-highgpu-4g-nolssd",
    "a4x-maxgpu-4g-metal",
    "ct5l-hightpu-8t",
    "ct5lp-hightpu-8t",
    "ct5p-hightpu-4t",
    "ct5p-hightpu-4t-tpu",
    "ct6e-standard-4t",
    "ct6e-standard-4t-tpu",
    "ct6e-standard-8t",
    "ct6e-standard-8t-tpu",
    "tpu7x-standard-4t",
    "tpu7x-standard-4t-tpu",
    "tpu7x-ultranet-4t",
    "tpu7x-ultranet-4t-tpu",
    NULL,
};

static void preset(struct options *options, enum setting_source source, const char *name,
                   const char *text)
{
    if (!settings_apply(options, flag_by_name(name), text, source, name, NULL))
        g_error("a preset of --%s is invalid", name);
}

static void preset_lasting_metadata(struct options *options, enum setting_source source)
{
    preset(options, source, "metadata-cache-ttl-secs", "-1");
    preset(options, source, "metadata-cache-negative-ttl-secs", "0");
}

/* gcsfuse's presets also turn on implicit directories and raise its ceilings. Here the first are
 * on and the second absent already. */
static void apply_presets(struct options *options)
{
    enum profile profile = options->inputs.profile;
    g_autofree char *machine = g_ascii_strdown(options->inputs.machine_type ?: "", -1);

    if (profile != PROFILE_NONE)
        preset_lasting_metadata(options, SOURCE_PROFILE);
    if (profile == PROFILE_SERVING || profile == PROFILE_CHECKPOINTING)
        preset(options, SOURCE_PROFILE, "file-cache-cache-file-for-range-read", "true");
    if (profile == PROFILE_SERVING)
        preset(options, SOURCE_PROFILE, "kernel-list-cache-ttl-secs", "-1");
    if (g_strv_contains(large_machines, machine))
        preset_lasting_metadata(options, SOURCE_MACHINE);
}

/* A product too large to count is no ceiling at all. */
static int64_t ceiling_bytes(double count, double mib_each)
{
    double bytes = count * mib_each * MIB;

    return count < 0 || bytes >= (double)INT64_MAX ? NO_CEILING : (int64_t)bytes;
}

static void resolve_ceilings(struct options *options)
{
    const struct option_inputs *inputs = &options->inputs;
    struct ceilings *ceilings = &options->ceilings;
    double metadata_mib = (double)inputs->stat_cache_mib;

    if (options_is_set(options, "stat-cache-capacity") &&
        !options_is_set(options, "stat-cache-max-size-mb"))
        metadata_mib = ceil((double)inputs->stat_cache_entries * STAT_ENTRY_BYTES / MIB);
    ceilings->metadata_bytes = ceiling_bytes(metadata_mib, 1);
    ceilings->read_ahead_bytes =
        ceiling_bytes((double)inputs->read_blocks, (double)inputs->read_block_mib);
    ceilings->write_buffer_bytes =
        ceiling_bytes((double)inputs->write_blocks, inputs->write_block_mib);
    if (ceilings->connections == 0)
        ceilings->connections = NO_CEILING;
    options->bytes_per_sec = MAX(options->bytes_per_sec, 0);
    options->ops_per_sec = MAX(options->ops_per_sec, 0);
    if (!options->memory_limit_mib)
        options->memory_limit_mib = memory_limit_default_mib(
            "/", (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

static void resolve_caching(struct options *options)
{
    int64_t old_ttl = MIN(options->inputs.stat_cache_ttl, options->inputs.type_cache_ttl);

    if (!options_is_set(options, "metadata-cache-ttl-secs") &&
        (options_is_set(options, "stat-cache-ttl") || options_is_set(options, "type-cache-ttl")))
        options->metadata_ttl_secs = (old_ttl + SECOND - 1) / SECOND;
    if (options->ceilings.metadata_bytes == 0) {
        options->ceilings.metadata_bytes = NO_CEILING;
        options->metadata_ttl_secs = 0;
    }
    if (options->metadata_ttl_secs == 0)
        options->negative_ttl_secs = 0;
    if (options->file_cache.max_size_mib == 0)
        g_clear_pointer(&options->file_cache.dir, g_free);
}

static void resolve_credentials(struct options *options)
{
    if (options->anonymous_access || options->token_url)
        g_clear_pointer(&options->key_file, g_free);
    if (options->anonymous_access)
        g_clear_pointer(&options->token_url, g_free);
}

static void resolve_logging(struct options *options)
{
    if (options->inputs.debug_fuse || options->inputs.debug_gcs || options->inputs.debug_mutex)
        options->log.severity = SEVERITY_TRACE;
    options->log.use_syslog = !options->foreground;
    options->log.mount_name = options->bucket ?: "gcsfuse";
}

/* What is wrong with the files is said when the keys are read. */
static char *endpoint_of_profile(const struct options *options)
{
    g_autoptr(GHashTable) settings = aws_profile_read(options->key_file, options->s3_profile, NULL);

    return settings ? g_strdup(g_hash_table_lookup(settings, "endpoint_url")) : NULL;
}

/* A listing of S3 does not tell which directories have markers, and a symlink has one form there.
 */
static void resolve_s3(struct options *options)
{
    const char *endpoint =
        environment_get("AWS_ENDPOINT_URL_S3") ?: environment_get("AWS_ENDPOINT_URL");

    if (!options->custom_endpoint)
        options->custom_endpoint = g_strdup(endpoint) ?: endpoint_of_profile(options);
    options->implicit_dirs = options->standard_symlinks = true;
}

/* The past does not change. */
static void resolve_as_of(struct options *options)
{
    g_ptr_array_add(options->mount_options, g_strdup("ro"));
    options->metadata_ttl_secs = options->negative_ttl_secs = options->kernel_list_ttl_secs = -1;
    options->strong_consistency_on_open = options->shared_locks = false;
}

void resolve_dependent_settings(struct options *options)
{
    if (!options->inputs.disable_autoconfig)
        apply_presets(options);
    if (options->s3)
        resolve_s3(options);
    resolve_ceilings(options);
    resolve_caching(options);
    if (options->as_of)
        resolve_as_of(options);
    resolve_credentials(options);
    resolve_logging(options);
    if (!options->temp_dir)
        options->temp_dir = flag_absolute_path(g_get_tmp_dir());
    if (!options->implicit_dirs)
        options->empty_managed_folders = false;
    if (!options->bucket) {
        options->retry.at_mount = false;
        options->metadata_prefetch = METADATA_PREFETCH_DISABLED;
    }
}
