/* Takes over the journal that an earlier mount left, and leaves one for the next. */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "fs/write_back/journal_state.h"

#define FORMAT "gcsfuse-c-journal"
#define VERSION 1
/* What an empty endpoint stands for. */
#define GOOGLE_ENDPOINT "https://storage.googleapis.com"

/* 0 unless `name` is that of a journal file. */
static uint64_t file_number(const char *name)
{
    guint64 number = 0;

    if (g_str_has_prefix(name, FILE_PREFIX))
        g_ascii_string_to_unsigned(name + strlen(FILE_PREFIX), 10, 1, INT64_MAX, &number, NULL);
    return number;
}

/* One spelling for all those that lead to the same place. */
static char *canonical_endpoint(const char *endpoint)
{
    g_autoptr(GUri) uri = g_uri_parse(*endpoint ? endpoint : GOOGLE_ENDPOINT,
                                      G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE, NULL);

    if (!uri || !g_uri_get_host(uri))
        return g_strdup(endpoint);

    g_autoptr(GRegex) tail = g_regex_new("(/+storage/v1)?/*$", G_REGEX_RAW, 0, NULL);
    g_autofree char *path = g_regex_replace_literal(tail, g_uri_get_path(uri), -1, 0, "", 0, NULL);
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);

    return g_uri_join(G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE, g_uri_get_scheme(uri),
                      NULL, host, g_uri_get_port(uri), path, NULL, NULL);
}

static bool means_the_same(const char *key, const char *theirs, const char *ours)
{
    if (!g_str_equal(key, "endpoint"))
        return g_str_equal(theirs, ours);

    g_autofree char *their_endpoint = canonical_endpoint(theirs);
    g_autofree char *our_endpoint = canonical_endpoint(ours);

    return g_str_equal(their_endpoint, our_endpoint);
}

static bool check_header(const struct journal *journal, const char *path, const json_t *header,
                         GError **error)
{
    static const char *const keys[] = {"bucket", "prefix", "endpoint"};
    json_int_t version = json_integer_value(json_object_get(header, FORMAT));

    if (version < 1)
        return fail_with(error, EINVAL, "%s is not a journal; give --write-back another directory",
                         path);
    if (version > VERSION)
        return fail_with(error, EINVAL,
                         "the journal %s has version %lld, and this program reads version %d; "
                         "mount it with the newer gcsfuse that wrote it",
                         path, version, VERSION);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *theirs = json_string_at(header, keys[i]) ?: "";
        const char *ours = json_string_at(journal->header, keys[i]);

        if (!means_the_same(keys[i], theirs, ours))
            return fail_with(error, EINVAL,
                             "the journal %s is for the %s \"%s\", not \"%s\"; give --write-back "
                             "another directory",
                             path, keys[i], theirs, ours);
    }
    return true;
}

static bool load_line(struct journal *journal, json_t *json, const char *line)
{
    const json_t *id = json_object_get(json, "id");
    AUTO(change) change = change_decode(json);

    if (change)
        journal_set_line(journal, change, line);
    else if (json_is_integer(id) && g_strcmp0(json_string_at(json, "op"), "done") == 0)
        journal_drop_line(journal, json_integer_value(id));
    else
        return false;
    return true;
}

static bool refuse_dir(const struct journal *journal, int cause, GError **error)
{
    if (cause == EWOULDBLOCK)
        return fail_with(
            error, cause,
            "the journal in %s is in use by another mount, or by one that is still sending its "
            "backlog; wait for that, or give each mount its own --write-back directory",
            journal->dir);
    return fail_with(error, cause,
                     "cannot keep a journal in %s: %s; give --write-back a writable directory",
                     journal->dir, g_strerror(cause));
}

static bool load_lines(struct journal *journal, const char *path, FILE *file, GError **error)
{
    g_autofree char *line = g_malloc(LINE_LIMIT + 1);
    size_t number = 1;

    for (; fgets(line, LINE_LIMIT + 1, file); number++) {
        bool is_whole = g_str_has_suffix(line, "\n");
        g_autoptr(json_t) json = is_whole ? json_loads(line, 0, NULL) : NULL;

        if (number == 1 && !check_header(journal, path, json, error))
            return false;
        if (!is_whole && feof(file))
            log_warning("Dropped the torn last line of %s.", path);
        else if (number > 1 && !load_line(journal, json, line))
            return fail_with(error, EINVAL,
                             "line %zu of the journal %s is damaged or too long; mend or remove "
                             "that line",
                             number, path);
        journal->length += is_whole ? strlen(line) : 0;
    }
    if (ferror(file))
        return refuse_dir(journal, EIO, error);
    return number > 1 || check_header(journal, path, NULL, error);
}

static bool load_newest_file(struct journal *journal, GDir *dir, GError **error)
{
    for (const char *name; (name = g_dir_read_name(dir));)
        journal->number = MAX(journal->number, file_number(name));
    if (journal->number == 0)
        return true;

    g_autofree char *path = journal_file_path(journal, journal->number);
    FILE *file = fopen(path, "re");

    if (!file)
        return refuse_dir(journal, errno, error);

    bool loaded = load_lines(journal, path, file, error);

    fclose(file);
    return loaded;
}

/* Removes what a crash left between two steps. */
static void sweep(const struct journal *journal, GDir *dir)
{
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);

    for (GList *link = journal->order.head; link; link = link->next)
        g_hash_table_add(needed, ((struct live_line *)link->data)->content.text);
    g_dir_rewind(dir);
    for (const char *name; (name = g_dir_read_name(dir));) {
        bool is_content = g_str_has_prefix(name, CONTENT_PREFIX) &&
                          strlen(name) == strlen(CONTENT_PREFIX) + RANDOM_ID_LENGTH;

        if (is_content ? !g_hash_table_contains(needed, name + strlen(CONTENT_PREFIX))
                       : file_number(name) > 0 && file_number(name) < journal->number)
            unlinkat(journal->dir_fd, name, 0);
    }
}

/* A full disk must not stand in the way of the replay that would free it. */
static int open_for_appending(struct journal *journal)
{
    int result = journal_compact(journal);

    if ((result != -ENOSPC && result != -EDQUOT) || journal->number == 0)
        return result;

    g_autofree char *path = journal_file_path(journal, journal->number);

    journal->fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    return journal->fd < 0 ? -errno : 0;
}

struct opening {
    struct journal *journal;
    GError **error;
};

static int take_over(void *arg)
{
    struct journal *journal = ((struct opening *)arg)->journal;
    GError **error = ((struct opening *)arg)->error;

    if (g_mkdir_with_parents(journal->dir, 0700) == 0)
        journal->dir_fd = open(journal->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (journal->dir_fd < 0 || flock(journal->dir_fd, LOCK_EX | LOCK_NB) < 0)
        return refuse_dir(journal, errno, error);

    g_autoptr(GDir) dir = g_dir_open(journal->dir, 0, error);

    if (!dir || !load_newest_file(journal, dir, error))
        return false;

    int result = open_for_appending(journal);

    if (result < 0)
        return refuse_dir(journal, -result, error);
    sweep(journal, dir);
    return true;
}

struct journal *journal_open(const struct journal_config *config, GPtrArray *left, GError **error)
{
    struct journal *journal = g_new(struct journal, 1);

    *journal = (struct journal){.dir = g_strdup(config->dir),
                                .header = json_pack("{si ss ss ss}", FORMAT, VERSION, "endpoint",
                                                    config->endpoint ?: "", "bucket",
                                                    config->bucket, "prefix", config->prefix),
                                .dir_fd = -1,
                                .fd = -1,
                                .lines = g_hash_table_new(g_int64_hash, g_int64_equal)};
    if (!journal->header)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "the bucket and its directory must be UTF-8");
    if (!journal->header || !task_offload(take_over, &(struct opening){journal, error})) {
        journal_close(journal);
        return NULL;
    }
    for (GList *link = journal->order.head; link; link = link->next) {
        g_autoptr(json_t) json = json_loads(((struct live_line *)link->data)->line, 0, NULL);

        g_ptr_array_add(left, change_decode(json));
    }
    return journal;
}

static int close_files(void *arg)
{
    struct journal *journal = arg;

    if (journal->fd >= 0) {
        /* The machine may be shutting down. */
        if (journal->order.length > 0)
            syncfs(journal->fd);
        journal_compact(journal);
        close(journal->fd);
    }
    return journal->dir_fd >= 0 ? close(journal->dir_fd) : 0;
}

void journal_close(struct journal *journal)
{
    task_offload(close_files, journal);
    while (journal->order.head)
        journal_drop_line(journal, ((struct live_line *)journal->order.head->data)->id);
    g_hash_table_unref(journal->lines);
    json_decref(journal->header);
    g_free(journal->dir);
    g_free(journal);
}
