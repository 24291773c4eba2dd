/* The command line: `gcsfuse [flags] BUCKET DIR`. */
#pragma once

#include "base/log.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A string that was not given is NULL unless noted. Paths are absolute. */
struct options {
    char *bucket;
    char *mount_point;
    char *only_dir; /* "" or ending in "/"; includes the prefix of gs://BUCKET/prefix */
    bool foreground;

    char *custom_endpoint; /* an http or https URL; may end in /storage/v1/ */
    char *grpc_endpoint;   /* an http or https URL */
    bool enable_hns;
    bool finalize_for_rapid;
    bool anonymous_access;
    char *key_file;
    char *billing_project;

    char *temp_dir; /* never NULL */
    bool implicit_dirs;
    bool parallel_uploads;
    GPtrArray *mount_options; /* char *, one option each; never NULL */
    int64_t uid;              /* these four are -1 when not given */
    int64_t gid;
    int64_t file_mode;
    int64_t dir_mode;

    int64_t metadata_ttl_secs; /* -1: no expiry. Small enough to hold in nanoseconds. */
    int64_t negative_ttl_secs; /* likewise; 0 whenever metadata_ttl_secs is */
    int64_t memory_limit_mib;  /* the default is resolved; at least 32 */

    struct log_config log;

    bool show_help; /* options_parse acts on these two itself */
    bool show_version;
};

enum options_outcome {
    OPTIONS_RUN,
    OPTIONS_DONE,    /* help or the version was printed */
    OPTIONS_INVALID, /* `error` says why */
};

/* Overwrites `options`, which needs options_clear whatever the outcome. */
enum options_outcome options_parse(struct options *options, int argc, char **argv, GError **error);
void options_clear(struct options *options);
