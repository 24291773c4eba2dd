/* What the user asked for: `gcsfuse [flags] [BUCKET] DIR`, the config file and the profile, with
 * precedence, old names and units resolved. */
#pragma once

#include "base/log.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_CEILING ((int64_t)-1)

/* Each is NO_CEILING unless the user set one, by flag or config key: neither gcsfuse's defaults
 * nor a profile's bind us. They can only lower the shares of the memory limit. */
struct ceilings {
    int64_t read_ahead_bytes;   /* 0: no read-ahead */
    int64_t write_buffer_bytes; /* 0: stage everything on disk */
    int64_t metadata_bytes;     /* never 0: switching the cache off zeroes the TTLs instead */
    int64_t connections;        /* never 0 */
    int64_t idle_connections;
    int64_t rename_dir_objects; /* on a flat bucket; a larger directory gives EMFILE */
    int64_t cache_downloads;    /* in flight for the disk cache */
};

struct retry_options {
    int64_t max_attempts; /* of one request, the first included; 0: no limit */
    int64_t max_sleep;
    double multiplier;           /* at least 1 */
    int64_t chunk_deadline_secs; /* for retrying one upload chunk; 0: none */
    int64_t chunk_timeout_secs;  /* of silence, in one try of it; 0: none */
    bool at_mount;               /* wait out 403, 404 and the metadata server; needs a bucket */
};

struct file_cache_options {
    char *dir;            /* NULL: no disk cache */
    int64_t max_size_mib; /* or NO_CEILING; `dir` is NULL if this is 0 */
    bool for_range_read;  /* a first read past offset 0 caches the whole object too */
    bool check_crc;       /* read by nothing: checksums are always verified */
    char *include_regex;  /* both compile as a GRegex, to be found in BUCKET/OBJECT */
    char *exclude_regex;  /* wins over the other */
};

enum metadata_prefetch {
    METADATA_PREFETCH_DISABLED,
    METADATA_PREFETCH_SYNC,
    METADATA_PREFETCH_ASYNC,
};

/* A flag that was given and has no effect. The strings are static. */
struct ignored_flag {
    const char *name; /* without dashes */
    const char *reason;
    bool is_missed; /* the user loses something by it, so it merits a warning */
};

/* Flags that options_parse acts on itself, or folds into other fields. Private to cli/. */
struct option_inputs {
    GHashTable *settings;
    char *config_file;
    GString *config_text; /* as it was read; NULL if none was */
    int profile;
    char *machine_type;
    bool disable_autoconfig;
    bool help, help_all, version;
    bool debug_fuse, debug_gcs, debug_mutex;
    int64_t stat_cache_ttl, type_cache_ttl;
    int64_t stat_cache_entries, stat_cache_mib;
    int64_t read_blocks, read_block_mib;
    int64_t write_blocks;
    double write_block_mib;
};

/* A string that was not given is NULL unless noted. Paths are absolute. Times are in microseconds
 * unless their name says otherwise. */
struct options {
    char *bucket;      /* NULL: a dynamic mount */
    bool s3;           /* the bucket was given as s3://NAME */
    char *mount_point; /* NULL only with `check` */
    int mount_fd;      /* N if the mount point is /dev/fd/N, else -1 */
    char *only_dir;    /* "" or ending in "/"; includes the prefix of gs://BUCKET/prefix */
    bool foreground;
    bool supervise;
    char *as_of; /* as it was written */
    bool serve_stale;
    bool check;               /* report on the set-up instead of mounting */
    GPtrArray *mount_options; /* char *, one option each; never NULL */

    bool anonymous_access; /* at most one of these three is set */
    char *token_url;       /* http, https or unix://SOCKET[#/PATH] */
    char *key_file;
    bool reuse_token_from_url;
    char *s3_profile;
    char *s3_region;
    int s3_addressing;        /* enum s3_addressing */
    int64_t s3_part_size_mib; /* 0: not given */
    char *billing_project;

    char *custom_endpoint; /* an http or https URL; may end in /storage/v1/ */
    char *grpc_endpoint;   /* an http or https URL */
    char *app_name;        /* for the User-Agent; no control characters */
    char *local_address;   /* source of outgoing connections */
    int64_t http_timeout;  /* for one whole request; 0: none */
    double bytes_per_sec;  /* of downloads; 0: no limit */
    double ops_per_sec;    /* 0: no limit */
    struct retry_options retry;
    int64_t mount_timeout; /* for the bucket to answer at start-up; 0: not given */

    bool enable_hns;
    bool implicit_dirs;
    bool empty_managed_folders; /* list them; false without implicit_dirs */
    bool atomic_rename;         /* false: copy and delete, never the server's move */
    bool standard_symlinks;     /* false: write the old form, with an empty body */

    bool disable_guessing;

    char *temp_dir;   /* never NULL */
    char *write_back; /* the journal's directory, or NULL */
    int64_t recovery_limit_mib;
    bool parallel_uploads;
    bool streaming_writes; /* false: upload nothing before close or fsync */
    bool create_empty_file;
    bool rmdir_unshowable;
    bool finalize_for_rapid;
    bool disable_link;
    bool shared_locks;
    int64_t shared_locks_lease_secs;

    int64_t uid; /* these four are -1 when not given */
    int64_t gid;
    int64_t file_mode;
    int64_t dir_mode;
    bool ignore_interrupts;
    bool o_direct;             /* treat every open as O_DIRECT */
    int64_t max_read_ahead_kb; /* the kernel's window; 0: not given */

    int64_t metadata_ttl_secs;    /* -1: no expiry. Small enough to hold in nanoseconds. */
    int64_t negative_ttl_secs;    /* likewise; 0 whenever metadata_ttl_secs is */
    int64_t kernel_list_ttl_secs; /* likewise; how long a listing may be reused */
    bool strong_consistency_on_open;
    enum metadata_prefetch metadata_prefetch; /* disabled for a dynamic mount */
    struct file_cache_options file_cache;

    int64_t memory_limit_mib; /* the default is resolved; at least 32 */
    struct ceilings ceilings;

    struct log_config log;
    int64_t prometheus_port; /* 0: off */

    GArray *ignored; /* struct ignored_flag; never NULL */
    struct option_inputs inputs;
};

enum options_outcome {
    OPTIONS_RUN,
    OPTIONS_DONE,    /* help or the version was printed */
    OPTIONS_INVALID, /* `error` says why */
};

/* For a daemon that follows another: from now on relative paths start at `dir`, and `config_text`,
 * unless it is NULL, stands in for the config file. Both must last. */
void options_inherit(const char *dir, const GString *config_text);

/* Overwrites `options`, which needs options_clear whatever the outcome. */
enum options_outcome options_parse(struct options *options, int argc, char **argv, GError **error);
/* The same for a command that takes a mount's flags. Its operands are only added to `operands`. */
enum options_outcome options_parse_flags(struct options *options, int argc, char **argv,
                                         GPtrArray *operands, GError **error);
void options_clear(struct options *options);

/* Whether it begins with gs://, s3:// or s3a://. */
bool options_is_bucket_url(const char *operand);

/* Whether the user gave the flag `name`, which must exist, or its config key. */
bool options_is_set(const struct options *options, const char *name);

/* Writes one line for each of `ignored`. Call it once the log is open. */
void options_log_ignored(const struct options *options);

/* The exact name, without dashes, of the flag that `word` names when '_' and '-' count as the same;
 * NULL if there is none. `is_switch`, which may be NULL, tells whether it needs no value. */
const char *options_flag_name(const char *word, bool *is_switch);
