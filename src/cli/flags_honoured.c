/* The rows of the option table that have a field in struct options. */
#include "cli/flag.h"
#include "cli/memory_limit.h"

/* The longest time that fits in 64 bits of nanoseconds. */
#define MAX_SECS (INT64_MAX / 1000000000)
/* The most MiB whose bytes fit in 64 bits. */
#define MAX_MIB (INT64_MAX >> 20)

#define SECS_FROM(lowest) .value_name = "SECS", .min = (lowest), .max = MAX_SECS
#define MIB_FROM(lowest) .value_name = "MIB", .min = (lowest), .max = MAX_MIB
#define COUNT_FROM(lowest) .min = (lowest), .max = INT64_MAX
#define COMMON .is_common = true

static const struct flag mounting[] = {
    {"foreground", "foreground", &flag_bool, FIELD(foreground),
     "stay attached, and log to standard output", COMMON},
    {"supervise", "supervise", &flag_bool, FIELD(supervise),
     "restart the daemon if it dies, keeping the mount"},
    {"o", "file-system.fuse-options", &flag_list, FIELD(mount_options),
     "mount options, such as ro,allow_other", .value_name = "OPTIONS", COMMON},
    {"only-dir", "only-dir", &flag_string, FIELD(only_dir),
     "mount only this directory of the bucket", .value_name = "PREFIX", COMMON},
    {"as-of", "as-of", &flag_string, FIELD(as_of), "show the bucket as it was then, read-only",
     .value_name = "TIME"},
    {"config-file", NULL, &flag_path, FIELD(inputs.config_file),
     "YAML settings, which flags override", COMMON},
    {"profile", "profile", &flag_choice, FIELD(inputs.profile),
     "aiml-training, aiml-serving or aiml-checkpointing", .value_name = "NAME",
     CHOICES("", "aiml-training", "aiml-serving", "aiml-checkpointing")},
    {"machine-type", "machine-type", &flag_string, FIELD(inputs.machine_type),
     "take the defaults for this type of machine", .value_name = "TYPE"},
    {"disable-autoconfig", "disable-autoconfig", &flag_bool, FIELD(inputs.disable_autoconfig),
     "let no profile or machine type change a default"},
    {0},
};

static const struct flag credentials[] = {
    {"key-file", "gcs-auth.key-file", &flag_path, FIELD(key_file),
     "JSON credentials, instead of the default ones", COMMON},
    {"anonymous-access", "gcs-auth.anonymous-access", &flag_bool, FIELD(anonymous_access),
     "send no credentials", COMMON},
    {"token-url", "gcs-auth.token-url", &flag_token_url, FIELD(token_url),
     "fetch access tokens from here"},
    {"reuse-token-from-url", "gcs-auth.reuse-token-from-url", &flag_bool,
     FIELD(reuse_token_from_url), "keep such a token until it expires", "true"},
    {"billing-project", "gcs-connection.billing-project", &flag_string, FIELD(billing_project),
     "project that pays for a requester-pays bucket", .value_name = "PROJECT"},
    {0},
};

static const struct flag connections[] = {
    {"custom-endpoint", "gcs-connection.custom-endpoint", &flag_url, FIELD(custom_endpoint),
     "storage server to use instead of Google's"},
    {"grpc-endpoint", "gcs-connection.grpc-endpoint", &flag_url, FIELD(grpc_endpoint),
     "server for a Rapid bucket's gRPC calls"},
    {"app-name", "app-name", &flag_label, FIELD(app_name), "name to add to the User-Agent"},
    {"experimental-local-socket-address", "gcs-connection.experimental-local-socket-address",
     &flag_label, FIELD(local_address), "local address to connect from", .value_name = "ADDRESS"},
    {"http-client-timeout", "gcs-connection.http-client-timeout", &flag_duration,
     FIELD(http_timeout), "time allowed for one request; 0 is no limit", "0"},
    {"limit-bytes-per-sec", "gcs-connection.limit-bytes-per-sec", &flag_number,
     FIELD(bytes_per_sec), "most bytes to download a second"},
    {"limit-ops-per-sec", "gcs-connection.limit-ops-per-sec", &flag_number, FIELD(ops_per_sec),
     "most requests to send a second"},
    {"max-conns-per-host", "gcs-connection.max-conns-per-host", &flag_integer,
     FIELD(ceilings.connections), "most connections to have open", COUNT_FROM(-1)},
    {"max-idle-conns-per-host", "gcs-connection.max-idle-conns-per-host", &flag_integer,
     FIELD(ceilings.idle_connections), "most idle connections to keep", COUNT_FROM(-1)},
    {0},
};

static const struct flag retries[] = {
    {"max-retry-attempts", "gcs-retries.max-retry-attempts", &flag_integer,
     FIELD(retry.max_attempts), "most tries of one request; 0 is no limit", "0", COUNT_FROM(0)},
    {"max-retry-sleep", "gcs-retries.max-retry-sleep", &flag_duration, FIELD(retry.max_sleep),
     "longest pause between tries", "30s"},
    {"retry-multiplier", "gcs-retries.multiplier", &flag_factor, FIELD(retry.multiplier),
     "how much each pause outgrows the last", "2"},
    {"chunk-retry-deadline-secs", "gcs-retries.chunk-retry-deadline-secs", &flag_integer,
     FIELD(retry.chunk_deadline_secs), "time to retry part of an upload; 0 is no limit", "0",
     SECS_FROM(0)},
    {"chunk-transfer-timeout-secs", "gcs-retries.chunk-transfer-timeout-secs", &flag_integer,
     FIELD(retry.chunk_timeout_secs), "silence after which that piece is sent again", "30",
     SECS_FROM(0)},
    {"enable-mount-retries", "gcs-retries.enable-mount-retries", &flag_bool, FIELD(retry.at_mount),
     "wait for a denied or missing bucket at mount"},
    {"mount-timeout", NULL, &flag_duration, FIELD(mount_timeout),
     "wait this long at mount, for credentials too"},
    {0},
};

static const struct flag names[] = {
    {"implicit-dirs", "implicit-dirs", &flag_bool, FIELD(implicit_dirs),
     "show directories that names imply", "true"},
    {"enable-hns", "enable-hns", &flag_bool, FIELD(enable_hns),
     "detect hierarchical and Rapid buckets", "true"},
    {"enable-empty-managed-folders", "list.enable-empty-managed-folders", &flag_bool,
     FIELD(empty_managed_folders), "list managed folders that hold nothing"},
    {"enable-atomic-rename-object", "enable-atomic-rename-object", &flag_bool, FIELD(atomic_rename),
     "rename with the server's move, not a copy", "true"},
    {"rename-dir-limit", "file-system.rename-dir-limit", &flag_integer,
     FIELD(ceilings.rename_dir_objects), "most objects that a rename may move one by one",
     COUNT_FROM(-1)},
    {"rmdir-unshowable", "file-system.rmdir-unshowable", &flag_bool, FIELD(rmdir_unshowable),
     "let rmdir delete objects that no path can reach"},
    {"disable-link", "file-system.disable-link", &flag_bool, FIELD(disable_link),
     "refuse link(2), which otherwise makes a copy"},
    {"shared-locks", "file-system.shared-locks", &flag_bool, FIELD(shared_locks),
     "let flock, fcntl locks and O_EXCL bind other mounts"},
    {"shared-locks-lease-secs", "file-system.shared-locks-lease-secs", &flag_integer,
     FIELD(shared_locks_lease_secs), "how long the locks of a silent mount last", "24", .min = 2,
     .max = 3600},
    {"enable-standard-symlinks", "enable-standard-symlinks", &flag_bool, FIELD(standard_symlinks),
     "store a symlink's target as its content too", "true"},
    {0},
};

static const struct flag files[] = {
    {"uid", "file-system.uid", &flag_id, FIELD(uid), "owner shown for every file", COMMON},
    {"gid", "file-system.gid", &flag_id, FIELD(gid), "group shown for every file"},
    {"file-mode", "file-system.file-mode", &flag_mode, FIELD(file_mode),
     "octal mode shown for every file", COMMON},
    {"dir-mode", "file-system.dir-mode", &flag_mode, FIELD(dir_mode),
     "octal mode shown for every directory"},
    {"ignore-interrupts", "file-system.ignore-interrupts", &flag_bool, FIELD(ignore_interrupts),
     "finish a call whose caller gets a signal", "true"},
    {"experimental-o-direct", "file-system.experimental-o-direct", &flag_bool, FIELD(o_direct),
     "bypass the page cache for every file"},
    {"max-read-ahead-kb", "file-system.max-read-ahead-kb", &flag_integer, FIELD(max_read_ahead_kb),
     "the kernel's read-ahead; needs root", .value_name = "KIB", .max = INT32_MAX},
    {"disable-guessing", "read.disable-guessing", &flag_bool, FIELD(disable_guessing),
     "fetch and list nothing ahead but sequential reads"},
    {0},
};

static const struct flag writing[] = {
    {"temp-dir", "file-system.temp-dir", &flag_path, FIELD(temp_dir),
     "place for temporary files ($TMPDIR, else /tmp)", .value_name = "DIR", COMMON},
    {"write-back", "write.write-back", &flag_path, FIELD(write_back),
     "acknowledge changes once journaled in DIR", .value_name = "DIR"},
    {"recovery-limit", "write.recovery-limit", &flag_integer, FIELD(recovery_limit_mib),
     "most disk space for saved drafts", "16384", MIB_FROM(1)},
    {"parallel-uploads", "write.parallel-uploads", &flag_bool, FIELD(parallel_uploads),
     "send large files as parts, side by side", "true"},
    {"enable-streaming-writes", "write.enable-streaming-writes", &flag_bool,
     FIELD(streaming_writes), "upload while a file is being written", "true"},
    {"create-empty-file", "write.create-empty-file", &flag_bool, FIELD(create_empty_file),
     "publish a new file at once, empty"},
    {"finalize-file-for-rapid", "write.finalize-file-for-rapid", &flag_bool,
     FIELD(finalize_for_rapid), "finalize a Rapid object when it is closed"},
    {0},
};

static const struct flag metadata[] = {
    {"metadata-cache-ttl-secs", "metadata-cache.ttl-secs", &flag_integer, FIELD(metadata_ttl_secs),
     "time to trust metadata; -1 is for ever", "60", SECS_FROM(-1)},
    {"metadata-cache-negative-ttl-secs", "metadata-cache.negative-ttl-secs", &flag_integer,
     FIELD(negative_ttl_secs), "time to remember a missing name", "5", SECS_FROM(-1)},
    {"strong-consistency-on-open", "file-system.strong-consistency-on-open", &flag_bool,
     FIELD(strong_consistency_on_open), "ask the bucket at every open"},
    {"kernel-list-cache-ttl-secs", "file-system.kernel-list-cache-ttl-secs", &flag_integer,
     FIELD(kernel_list_ttl_secs), "time to reuse a listing", "0", SECS_FROM(-1)},
    {"experimental-metadata-prefetch-on-mount",
     "metadata-cache.experimental-metadata-prefetch-on-mount", &flag_choice,
     FIELD(metadata_prefetch), "list the tree at mount: sync or async", "disabled",
     .value_name = "WHEN", CHOICES("disabled", "sync", "async")},
    {0},
};

static const struct flag memory[] = {
    {"memory-limit", "memory-limit", &flag_integer, FIELD(memory_limit_mib),
     "memory to stay within (512, or 1/4 of RAM if less)", .value_name = "MIB",
     .min = MEMORY_LIMIT_MIN_MIB, .max = MEMORY_LIMIT_MAX_MIB, COMMON},
    {"stat-cache-max-size-mb", "metadata-cache.stat-cache-max-size-mb", &flag_integer,
     FIELD(inputs.stat_cache_mib), "most memory for metadata; 0 caches none", MIB_FROM(-1)},
    {"read-global-max-blocks", "read.global-max-blocks", &flag_integer, FIELD(inputs.read_blocks),
     "most blocks of memory for read-ahead", COUNT_FROM(-1)},
    {"read-block-size-mb", "read.block-size-mb", &flag_integer, FIELD(inputs.read_block_mib),
     "size of those blocks", "16", MIB_FROM(1)},
    {"write-global-max-blocks", "write.global-max-blocks", &flag_integer,
     FIELD(inputs.write_blocks), "most blocks of memory for unsent data", COUNT_FROM(-1)},
    {"write-block-size-mb", "write.block-size-mb", &flag_quarters, FIELD(inputs.write_block_mib),
     "size of those blocks", "32"},
    {0},
};

static const struct flag disk_cache[] = {
    {"cache-dir", "cache-dir", &flag_path, FIELD(file_cache.dir),
     "keep what is read in this directory", .value_name = "DIR"},
    {"serve-stale", "serve-stale", &flag_bool, FIELD(serve_stale),
     "serve what is cached while the server is silent"},
    {"file-cache-max-size-mb", "file-cache.max-size-mb", &flag_integer,
     FIELD(file_cache.max_size_mib), "most disk for it; -1 is no limit", "-1", MIB_FROM(-1)},
    {"file-cache-cache-file-for-range-read", "file-cache.cache-file-for-range-read", &flag_bool,
     FIELD(file_cache.for_range_read), "cache a whole file when a reader jumps into it"},
    {"file-cache-enable-crc", "file-cache.enable-crc", &flag_bool, FIELD(file_cache.check_crc),
     "verify the checksum of a cached file; always done"},
    {"file-cache-include-regex", "file-cache.include-regex", &flag_regex,
     FIELD(file_cache.include_regex), "cache only where BUCKET/OBJECT matches"},
    {"file-cache-exclude-regex", "file-cache.exclude-regex", &flag_regex,
     FIELD(file_cache.exclude_regex), "never cache where BUCKET/OBJECT matches"},
    {"file-cache-max-parallel-downloads", "file-cache.max-parallel-downloads", &flag_integer,
     FIELD(ceilings.cache_downloads), "most whole files being cached at a time", COUNT_FROM(-1)},
    {0},
};

static const struct flag logging[] = {
    {"log-file", "logging.file-path", &flag_path, FIELD(log.file), "append the log to this file",
     COMMON},
    {"log-format", "logging.format", &flag_format, FIELD(log.format), "json or text", "json"},
    {"log-severity", "logging.severity", &flag_choice, FIELD(log.severity),
     "trace, debug, info, warning, error or off", "info", .value_name = "LEVEL",
     CHOICES("trace", "debug", "info", "warning", "error", "off")},
    {"log-rotate-max-file-size-mb", "logging.log-rotate.max-file-size-mb", &flag_integer,
     FIELD(log.rotation.max_mib), "size at which the log file is rotated", "512", MIB_FROM(1)},
    {"log-rotate-backup-file-count", "logging.log-rotate.backup-file-count", &flag_integer,
     FIELD(log.rotation.backups), "rotated logs to keep; 0 keeps all", "10", COUNT_FROM(0)},
    {"log-rotate-compress", "logging.log-rotate.compress", &flag_bool, FIELD(log.rotation.compress),
     "gzip rotated logs", "true"},
    {"mount-id", "mount-id", &flag_label, FIELD(log.mount_id),
     "text to add to each record's mount-id"},
    {"prometheus-port", "metrics.prometheus-port", &flag_integer, FIELD(prometheus_port),
     "serve /metrics on this port", .value_name = "PORT", .max = UINT16_MAX},
    {0},
};

static const struct flag old_spellings[] = {
    {"debug_fuse", "debug.fuse", &flag_bool, FIELD(inputs.debug_fuse),
     "force --log-severity=trace"},
    {"debug_gcs", "debug.gcs", &flag_bool, FIELD(inputs.debug_gcs), "force --log-severity=trace"},
    {"debug_mutex", "debug.log-mutex", &flag_bool, FIELD(inputs.debug_mutex),
     "force --log-severity=trace"},
    {"stat-cache-ttl", "metadata-cache.deprecated-stat-cache-ttl", &flag_duration,
     FIELD(inputs.stat_cache_ttl), "the metadata TTL, if shorter than the next", "60s"},
    {"type-cache-ttl", "metadata-cache.deprecated-type-cache-ttl", &flag_duration,
     FIELD(inputs.type_cache_ttl), "the metadata TTL, if shorter than the last", "60s"},
    {"stat-cache-capacity", "metadata-cache.deprecated-stat-cache-capacity", &flag_integer,
     FIELD(inputs.stat_cache_entries), "most memory for metadata, as entries", COUNT_FROM(0)},
    {"endpoint", NULL, &flag_url, .new_name = "custom-endpoint"},
    {"o-direct", "file-system.o-direct", &flag_bool, .new_name = "experimental-o-direct"},
    {"file-cache-experimental-exclude-regex", "file-cache.experimental-exclude-regex", &flag_regex,
     .new_name = "file-cache-exclude-regex"},
    {0},
};

static const struct flag s3[] = {
    {"s3-profile", "s3.profile", &flag_label, FIELD(s3_profile),
     "profile of AWS's shared files to take keys from", .value_name = "NAME"},
    {"s3-region", "s3.region", &flag_label, FIELD(s3_region), "region to sign requests for",
     .value_name = "REGION"},
    {"s3-addressing", "s3.addressing", &flag_choice, FIELD(s3_addressing),
     "the bucket's place: path or virtual", "auto", .value_name = "STYLE",
     CHOICES("auto", "path", "virtual")},
    {"s3-part-size-mb", "s3.part-size-mb", &flag_integer, FIELD(s3_part_size_mib),
     "one size for all parts of an upload", .value_name = "MIB", .min = 5, .max = 5120},
    {0},
};

static const struct flag information[] = {
    {"check", NULL, &flag_bool, FIELD(check), "test the credentials and set-up; mount nothing",
     COMMON},
    {"help", NULL, &flag_bool, FIELD(inputs.help), "print the common flags", .alias = "h"},
    {"help-all", NULL, &flag_bool, FIELD(inputs.help_all), "print every flag"},
    {"version", NULL, &flag_bool, FIELD(inputs.version), "print the version", .alias = "v"},
    {0},
};

const struct flag_topic honoured_topics[] = {
    {"Mounting", mounting},
    {"Credentials", credentials},
    {"Connections", connections},
    {"S3", s3},
    {"Retries", retries},
    {"Names and directories", names},
    {"Files", files},
    {"Writing", writing},
    {"Metadata", metadata},
    {"Memory", memory},
    {"Disk cache", disk_cache},
    {"Logs and metrics", logging},
    {"Older spellings", old_spellings},
    {"Information", information},
    {0},
};
