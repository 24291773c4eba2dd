#include "cli/flag.h"
#include "cli/memory_limit.h"

#include <stddef.h>

#define FIELD(name) offsetof(struct options, name)

/* The longest time that fits in 64 bits of nanoseconds. */
#define MAX_TTL_SECS (INT64_MAX / 1000000000)

/* In the order of the help. */
const struct flag flag_table[] = {
    {"foreground", NULL, &flag_bool, FIELD(foreground),
     .help = "stay attached, and log to standard output"},
    {"o", "OPTIONS", &flag_list, FIELD(mount_options),
     .help = "mount options, such as ro,allow_other"},
    {"only-dir", "PREFIX", &flag_string, FIELD(only_dir),
     .help = "mount only this directory of the bucket"},
    {"implicit-dirs", NULL, &flag_bool, FIELD(implicit_dirs), "true",
     .help = "show directories that names imply"},

    {"key-file", "FILE", &flag_path, FIELD(key_file),
     .help = "JSON credentials, instead of the default ones"},
    {"anonymous-access", NULL, &flag_bool, FIELD(anonymous_access), .help = "send no credentials"},
    {"billing-project", "PROJECT", &flag_string, FIELD(billing_project),
     .help = "project that pays for a requester-pays bucket"},
    {"custom-endpoint", "URL", &flag_url, FIELD(custom_endpoint),
     .help = "storage server to use instead of Google's"},
    {"grpc-endpoint", "URL", &flag_url, FIELD(grpc_endpoint),
     .help = "server for a Rapid bucket's gRPC calls"},
    {"enable-hns", NULL, &flag_bool, FIELD(enable_hns), "true",
     .help = "detect hierarchical and Rapid buckets"},
    {"finalize-file-for-rapid", NULL, &flag_bool, FIELD(finalize_for_rapid),
     .help = "finalize a Rapid object when it is closed"},

    {"uid", "UID", &flag_id, FIELD(uid), .help = "owner shown for every file"},
    {"gid", "GID", &flag_id, FIELD(gid), .help = "group shown for every file"},
    {"file-mode", "MODE", &flag_mode, FIELD(file_mode), .help = "octal mode shown for every file"},
    {"dir-mode", "MODE", &flag_mode, FIELD(dir_mode),
     .help = "octal mode shown for every directory"},

    {"metadata-cache-ttl-secs", "SECS", &flag_integer, FIELD(metadata_ttl_secs), "60", .min = -1,
     .max = MAX_TTL_SECS, .help = "time to trust metadata; -1 is for ever"},
    {"metadata-cache-negative-ttl-secs", "SECS", &flag_integer, FIELD(negative_ttl_secs), "5",
     .min = -1, .max = MAX_TTL_SECS, .help = "time to remember a missing name"},
    {"memory-limit", "MIB", &flag_integer, FIELD(memory_limit_mib), .min = MEMORY_LIMIT_MIN_MIB,
     .max = MEMORY_LIMIT_MAX_MIB, .help = "memory to stay within (512, or 1/4 of RAM if less)"},
    {"parallel-uploads", NULL, &flag_bool, FIELD(parallel_uploads), "true",
     .help = "send large files as parts, side by side"},
    {"temp-dir", "DIR", &flag_path, FIELD(temp_dir),
     .help = "place for temporary files ($TMPDIR, else /tmp)"},

    {"log-file", "FILE", &flag_path, FIELD(log.file), .help = "append the log to this file"},
    {"log-format", "FORMAT", &flag_format, FIELD(log.format), "json", .help = "json or text"},
    {"log-severity", "LEVEL", &flag_severity, FIELD(log.severity), "info",
     .help = "trace, debug, info, warning, error or off"},

    {"help", NULL, &flag_bool, FIELD(show_help), .alias = "h", .help = "print this help"},
    {"version", NULL, &flag_bool, FIELD(show_version), .alias = "v", .help = "print the version"},
};

const size_t flag_count = G_N_ELEMENTS(flag_table);
