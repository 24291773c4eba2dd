#include "program/recover.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/recover.h"
#include "program/configs.h"
#include "program/recover_list.h"
#include "store/describe.h"
#include "store/s3/s3.h"
#include "write/content/disk.h"
#include "write/restore.h"
#include "write/saved/files.h"
#include "write/upload/upload.h"

#define BUCKET_PATIENCE (10 * SECOND)

struct recovery {
    struct recover_request request;
    struct options options;
    struct saved *saved;
    GError **error;

    char *name;          /* to upload it as */
    struct store *store; /* NULL if the bucket is not needed */
    struct restored restored;
};

static const char *scheme_of(const struct recovery *recovery)
{
    return recovery->options.s3 ? "s3://" : "gs://";
}

static bool fail_for(struct recovery *recovery, const char *action, int result)
{
    return fail_with(recovery->error, -result, "cannot %s %s: %s", action, recovery->saved->path,
                     g_strerror(-result));
}

static void report_done(const struct recovery *recovery, const char *done, const char *where)
{
    uint64_t missing = recovery->restored.missing;
    g_autofree char *valid = g_utf8_make_valid(where, -1);
    g_autoptr(json_t) json =
        json_pack("{ss sI sI}", done, valid, "size", (json_int_t)recovery->saved->size,
                  "missing_bytes", (json_int_t)missing);

    if (recovery->request.json)
        print_json(json);
    else if (missing > 0)
        print_line("%s %s, with zeros for %" PRIu64 " missing bytes", done, where, missing);
    else
        print_line("%s %s", done, where);
}

/* The description goes last, since only it knows the parts. */
static TASK_FN bool remove_saved(struct recovery *recovery)
{
    int result = recovery->store ? saved_delete_parts(recovery->saved, recovery->store) : 0;

    if (result < 0)
        return fail_for(recovery, "delete the parts of", result);
    result = saved_remove(recovery->saved);
    return result == 0 || fail_for(recovery, "remove", result);
}

static TASK_FN bool discard(struct recovery *recovery)
{
    if (!remove_saved(recovery))
        return false;
    report_done(recovery, "discarded", recovery->saved->path);
    return true;
}

struct output {
    int fd;
    uint64_t offset;
    int result;
};

/* Nothing else runs on this loop that could not wait for the disk. */
static void write_out(void *arg, const struct iovec *iov, size_t count)
{
    struct output *output = arg;

    for (size_t i = 0; i < count && output->result == 0; i++) {
        output->result = disk_write_blocking(
            (struct disk_io){output->fd, output->offset, iov[i].iov_base, iov[i].iov_len});
        output->offset += iov[i].iov_len;
    }
}

static TASK_FN int copy_extent(struct draft *draft, struct extent extent, int fd)
{
    int result = 0;

    for (uint64_t at = extent.start; at < extent.end && result == 0; at += PREFETCHER_MAX_READ) {
        struct output output = {fd, at};

        result =
            draft_read(draft, at, MIN(PREFETCHER_MAX_READ, extent.end - at), write_out, &output)
                ?: output.result;
    }
    return result;
}

static TASK_FN int copy_content(struct recovery *recovery, int fd)
{
    int result = ftruncate(fd, (off_t)recovery->saved->size) < 0 ? -errno : 0;

    SAVED_FOREACH (range, recovery->saved)
        if (result == 0 && range->where < IN_HOLE)
            result = copy_extent(recovery->restored.draft, range->extent, fd);
    return result ?: fsync(fd) < 0 ? -errno : 0;
}

static TASK_FN bool rebuild(struct recovery *recovery)
{
    const char *path = recovery->request.destination;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail_with(recovery->error, errno, "cannot create %s: %s", path, g_strerror(errno));

    int result = copy_content(recovery, fd);

    if (close(fd) < 0 && result == 0)
        result = -errno;
    if (result < 0) {
        unlink(path);
        return fail_for(recovery, "rebuild", result);
    }
    report_done(recovery, "rebuilt", path);
    return true;
}

/* Whether `live`, which may be NULL, is what the draft was to replace. */
static bool is_expected(const struct recovery *recovery, const struct object *live)
{
    const struct saved *saved = recovery->saved;

    if (g_strcmp0(recovery->name, saved->name) != 0)
        return !live;
    /* An append keeps the version. */
    return version_equal(object_version(live), saved->replaces) &&
           (!live || !live->unfinalized || live->size == saved->replaces_size);
}

static bool refuse_conflict(struct recovery *recovery, const char *uri, const struct object *live)
{
    return fail_with(recovery->error, ESTALE,
                     "%s %s; add --replace to upload all the same, or give another name, as in: "
                     "gcsfuse recover upload %s %sBUCKET/NAME",
                     uri,
                     live ? "has content that this draft was not meant to replace"
                          : "has been deleted since the draft was begun",
                     recovery->request.draft, scheme_of(recovery));
}

static TASK_FN bool upload(struct recovery *recovery)
{
    const struct saved *saved = recovery->saved;
    g_autofree char *uri = describe_uri(recovery->store, recovery->name);
    AUTO(object) live = NULL;
    AUTO(object) made = NULL;
    int result = store_check_name(recovery->store, recovery->name)
                     ?: store_stat(recovery->store, recovery->name, &live);

    if (result < 0 && result != -ENOENT)
        return fail_with(recovery->error, -result, "cannot upload to %s: %s", uri,
                         g_strerror(-result));
    if (!recovery->request.replace && !is_expected(recovery, live))
        return refuse_conflict(recovery, uri, live);

    struct object like = {.properties = (pairs)saved->properties};
    struct store_target target = {recovery->name, live, saved->properties ? &like : NULL,
                                  (pairs)saved->metadata};

    store_expect_writing(recovery->store, recovery->name);
    result = draft_commit(recovery->restored.draft, &target, &made);
    if (result == -ESTALE)
        return fail_with(recovery->error, ESTALE, "%s changed during the upload; try again", uri);
    if (result < 0)
        return fail_for(recovery, "upload", result);
    report_done(recovery, "uploaded", uri);
    return remove_saved(recovery);
}

static TASK_FN bool use_content(struct recovery *recovery, struct staging *staging)
{
    int result = draft_restore(&recovery->restored, recovery->saved, staging, recovery->store);
    uint64_t missing = recovery->restored.missing;

    if (result < 0)
        return fail_for(recovery, "read", result);
    if (missing > 0 && !recovery->request.allow_gaps)
        return fail_with(recovery->error, ENODATA,
                         "%" PRIu64 " of the %" PRIu64 " bytes of %s are missing%s; add "
                         "--allow-gaps to have zeros in their place",
                         missing, recovery->saved->size, recovery->saved->path,
                         missing > saved_totals(recovery->saved).missing
                             ? ", as an object or a file that held some is gone"
                             : "");
    return recovery->request.action == RECOVER_UPLOAD ? upload(recovery) : rebuild(recovery);
}

static void evict_read_ahead(void *read_ahead, enum pool_use use, size_t missing)
{
    read_ahead_evict(read_ahead, use, missing);
}

static TASK_FN bool act(struct recovery *recovery, const struct budget *budget)
{
    if (recovery->request.action == RECOVER_DISCARD)
        return discard(recovery);

    struct staging_config config = staging_config_of(&recovery->options, budget);
    struct pool *pool = pool_new(budget->pool_bytes);
    struct read_ahead *read_ahead = read_ahead_new(pool, budget->connections);
    struct staging *staging = staging_new(&config, pool, read_ahead);

    pool_set_evictor(pool, evict_read_ahead, read_ahead);

    bool succeeded = use_content(recovery, staging);

    restored_clear(&recovery->restored);
    staging_free(staging);
    read_ahead_free(read_ahead);
    pool_free(pool);
    return succeeded;
}

static TASK_FN void act_on_bucket(struct recovery *recovery, const struct budget *budget)
{
    const struct options *options = &recovery->options;
    struct http_config http_config = http_config_of(options, budget);
    struct auth_config auth_config = auth_config_of(options);
    struct http_client *http = http_client_new(&http_config);
    struct auth *auth = auth_new(&auth_config, http, recovery->error);

    if (auth) {
        recovery->store = store_of(options, budget, options->bucket, http, auth);
        if (store_verify(recovery->store, BUCKET_PATIENCE, recovery->error))
            act(recovery, budget);
        store_free(recovery->store);
        auth_free(auth);
    }
    http_client_free(http);
}

static bool needs_bucket(const struct recovery *recovery)
{
    SAVED_FOREACH (range, recovery->saved)
        if (range->where == IN_PART ||
            (range->where == IN_OBJECT && recovery->request.action != RECOVER_DISCARD))
            return true;
    return recovery->request.action == RECOVER_UPLOAD;
}

static TASK_FN void run(void *arg)
{
    struct recovery *recovery = arg;
    struct budget budget = budget_of(&recovery->options);

    if (needs_bucket(recovery))
        act_on_bucket(recovery, &budget);
    else
        act(recovery, &budget);
}

static void set_option(char **option, const char *value)
{
    g_free(*option);
    *option = g_strdup(value);
}

/* A store has one bucket and one prefix, and the draft's objects must be within its reach. */
static bool aim_at(struct recovery *recovery, const char *uri)
{
    const struct saved *saved = recovery->saved;
    const char *scheme = scheme_of(recovery);
    g_auto(GStrv) parts =
        g_strsplit(g_str_has_prefix(uri, scheme) ? uri + strlen(scheme) : "", "/", 2);

    if (g_strv_length(parts) < 2 || !*parts[0] || !*parts[1] || g_str_has_suffix(uri, "/"))
        return fail_with(recovery->error, EINVAL, "'%s' is not an object; give %sBUCKET/NAME", uri,
                         scheme);
    if (g_strcmp0(parts[0], saved->bucket) == 0 && g_str_has_prefix(parts[1], saved->prefix)) {
        recovery->name = g_strdup(parts[1] + strlen(saved->prefix));
        return true;
    }
    if (saved_totals(saved).in_bucket > 0)
        return fail_with(recovery->error, EXDEV,
                         "some of this draft is still under %s%s/%s; give a name there, or "
                         "rebuild it and copy the file",
                         scheme, saved->bucket, saved->prefix);
    set_option(&recovery->options.bucket, parts[0]);
    set_option(&recovery->options.only_dir, "");
    recovery->name = g_strdup(parts[1]);
    /* Whatever has that name there is not what it was to replace. */
    g_clear_pointer(&recovery->saved->name, g_free);
    return true;
}

static bool aim(struct recovery *recovery)
{
    const struct saved *saved = recovery->saved;
    struct options *options = &recovery->options;

    const char *destination = recovery->request.destination ?: "";
    const char *endpoint = saved->endpoint;

    options->s3 = endpoint ? g_str_has_prefix(endpoint, S3_ENDPOINT_MARK)
                           : g_str_has_prefix(destination, "s3://");
    if (options->s3 && endpoint)
        endpoint += strlen(S3_ENDPOINT_MARK);
    if (!options->custom_endpoint && endpoint && *endpoint)
        set_option(&options->custom_endpoint, endpoint);
    set_option(&options->bucket, saved->bucket);
    set_option(&options->only_dir, saved->prefix);
    if (recovery->request.action != RECOVER_UPLOAD)
        return true;
    if (recovery->request.destination)
        return aim_at(recovery, recovery->request.destination);
    recovery->name = g_strdup(saved->name);
    return recovery->name ||
           fail_with(recovery->error, EINVAL,
                     "%s has no description, so say where it belongs: gcsfuse recover upload "
                     "%s %sBUCKET/NAME",
                     saved->path, recovery->request.draft, scheme_of(recovery));
}

static void carry_out(struct recovery *recovery)
{
    g_auto(GStrv) dirs = saved_dirs(recovery->options.temp_dir, recovery->options.write_back);

    if (recovery->request.action == RECOVER_LIST) {
        recover_list(dirs, recovery->request.json);
        return;
    }

    AUTO(saved) saved = recover_choose(dirs, recovery->request.draft, recovery->error);

    recovery->saved = saved;
    signal(SIGPIPE, SIG_IGN);
    if (saved && aim(recovery))
        task_run_main(run, recovery);
    g_free(recovery->name);
}

bool recover_run(char **argv, GError **error)
{
    if (!argv[0] || g_strcmp0(argv[1], "recover") != 0)
        return false;

    struct recovery recovery = {.error = error};
    g_autofree char **words = g_memdup2(argv, (g_strv_length(argv) + 1) * sizeof *argv);
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    int count = recover_take_switches(&recovery.request, words);
    bool is_ours = true;

    if (recovery.request.action == RECOVER_HELP) {
        recover_print_help();
        return true;
    }
    if (options_parse_flags(&recovery.options, count, words, operands, error) == OPTIONS_RUN) {
        is_ours = (unsigned)count < g_strv_length(argv) ||
                  !(recovery.options.check || recover_means_mount(operands));
        if (is_ours && recover_take_operands(&recovery.request, operands, error))
            carry_out(&recovery);
    }
    options_clear(&recovery.options);
    if (fflush(stdout) != 0 && !*error)
        g_set_error(error, GCSFUSE_ERROR, EIO, "cannot print: %s", g_strerror(errno));
    return is_ours;
}
