#include "write/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/sync.h"
#include "write/disk.h"

#define FORMAT "gcsfuse-c-journal"
#define VERSION 1
#define FILE_PREFIX "journal-"
#define CONTENT_PREFIX "content-"
#define NEXT_FILE "journal.new"
/* Two names and all of an object's metadata fit, however they are escaped. */
#define LINE_LIMIT (128 * KIB)
/* Compaction waits for so many dead bytes, and for as many as are live. */
#define DEAD_BYTES_MIN (256 * KIB)

struct entry {
    int64_t id;
    GList link;
    char *line;
    struct random_id content;
};

/* Whoever holds `turn` may use the rest, also from the thread pool. */
struct journal {
    char *dir;
    json_t *header;
    struct task_mutex turn;
    int dir_fd;
    int fd;
    uint64_t number; /* of the file in use; 0 if there is none yet */
    uint64_t length;
    GHashTable *entries; /* by id */
    GQueue order;
    uint64_t live_bytes;
    bool misleading; /* the file lacks the end of a change that was made */
};

const char *journal_dir(const struct journal *journal)
{
    return journal->dir;
}

char *journal_content_path(const struct journal *journal, const char *id)
{
    return g_strconcat(journal->dir, "/" CONTENT_PREFIX, id, NULL);
}

static char *file_path(const struct journal *journal, uint64_t number)
{
    return g_strdup_printf("%s/" FILE_PREFIX "%08" PRIu64, journal->dir, number);
}

/* 0 unless `name` is that of a journal file. */
static uint64_t file_number(const char *name)
{
    guint64 number = 0;

    if (g_str_has_prefix(name, FILE_PREFIX))
        g_ascii_string_to_unsigned(name + strlen(FILE_PREFIX), 10, 1, INT64_MAX, &number, NULL);
    return number;
}

static char *line_of(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT);
    char *line = text ? g_strconcat(text, "\n", NULL) : NULL;

    free(text);
    return line;
}

static struct random_id content_of(const struct journal *journal, int64_t id)
{
    const struct entry *entry = g_hash_table_lookup(journal->entries, &id);

    return entry ? entry->content : (struct random_id){0};
}

static void drop_entry(struct journal *journal, int64_t id)
{
    struct entry *entry = g_hash_table_lookup(journal->entries, &id);

    if (!entry)
        return;
    g_hash_table_remove(journal->entries, &id);
    g_queue_unlink(&journal->order, &entry->link);
    journal->live_bytes -= strlen(entry->line);
    g_free(entry->line);
    g_free(entry);
}

static void set_entry(struct journal *journal, const struct deferred *change, const char *line)
{
    struct entry *entry = g_new(struct entry, 1);

    drop_entry(journal, change->id);
    *entry = (struct entry){change->id, {.data = entry}, g_strdup(line), change->content};
    g_hash_table_insert(journal->entries, &entry->id, entry);
    g_queue_push_tail_link(&journal->order, &entry->link);
    journal->live_bytes += strlen(line);
}

static int write_line(int fd, uint64_t *length, const char *line)
{
    int result = disk_write_blocking((struct disk_io){fd, *length, (void *)line, strlen(line)});

    /* What a failure leaves has no newline, and so is written over or dropped as torn. */
    if (result == 0)
        *length += strlen(line);
    return result;
}

static int write_live_entries(const struct journal *journal, int fd, uint64_t *length)
{
    g_autofree char *header = line_of(journal->header);
    int result = header ? write_line(fd, length, header) : -ENOMEM;

    for (GList *link = journal->order.head; link && result == 0; link = link->next)
        result = write_line(fd, length, ((struct entry *)link->data)->line);
    return result ?: fdatasync(fd) < 0 ? -errno : 0;
}

/* The next file gets its number only once it is whole, and only then does the last one go. */
static int compact(struct journal *journal)
{
    g_autofree char *last = file_path(journal, journal->number);
    g_autofree char *next = file_path(journal, journal->number + 1);
    int fd = openat(journal->dir_fd, NEXT_FILE,
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    uint64_t length = 0;

    if (fd < 0)
        return -errno;

    int result = write_live_entries(journal, fd, &length);

    if (result == 0 && renameat(journal->dir_fd, NEXT_FILE, AT_FDCWD, next) < 0)
        result = -errno;
    if (result < 0) {
        close(fd);
        unlinkat(journal->dir_fd, NEXT_FILE, 0);
        return result;
    }
    if (fsync(journal->dir_fd) == 0)
        unlink(last);
    if (journal->fd >= 0)
        close(journal->fd);
    journal->fd = fd;
    journal->length = length;
    journal->number++;
    journal->misleading = false;
    return 0;
}

struct update {
    struct journal *journal;
    int64_t id;
    const struct deferred *change; /* NULL to end it */
    const char *line;
    bool was_made;
};

static int append(struct journal *journal, const char *line)
{
    if (journal->misleading || journal->length > 2 * journal->live_bytes + DEAD_BYTES_MIN) {
        int result = compact(journal);

        if (result < 0 && journal->misleading)
            return result;
    }
    return write_line(journal->fd, &journal->length, line);
}

static void remove_content_unless(const struct journal *journal, struct random_id content,
                                  struct random_id needed)
{
    g_autofree char *path = journal_content_path(journal, content.text);

    if (*content.text && !g_str_equal(content.text, needed.text))
        unlink(path);
}

static int apply_update(void *arg)
{
    const struct update *update = arg;
    struct journal *journal = update->journal;
    struct random_id before = content_of(journal, update->id);
    struct random_id after = update->change ? update->change->content : (struct random_id){0};
    int result = update->line ? append(journal, update->line) : -EINVAL;

    if (result < 0 && (update->change || !update->was_made)) {
        remove_content_unless(journal, after, before);
        return result;
    }
    if (update->change)
        set_entry(journal, update->change, update->line);
    else
        drop_entry(journal, update->id);
    remove_content_unless(journal, before, after);
    journal->misleading |= result < 0;
    return result < 0 ? compact(journal) : 0;
}

static TASK_FN int run_update(struct update update)
{
    task_mutex_lock(&update.journal->turn);
    int result = task_offload(apply_update, &update);
    task_mutex_unlock(&update.journal->turn);
    return result;
}

int journal_record(struct journal *journal, const struct deferred *change)
{
    g_autoptr(json_t) json = deferred_encode(change);
    g_autofree char *line = line_of(json);
    bool fits = line && strlen(line) <= LINE_LIMIT;
    int result =
        run_update((struct update){journal, change->id, change, fits ? line : NULL, false});

    return result == 0 && fits ? (int)strlen(line) : result;
}

int journal_end(struct journal *journal, int64_t id, bool was_made)
{
    g_autofree char *line = g_strdup_printf("{\"id\":%" PRId64 ",\"op\":\"done\"}\n", id);

    return run_update((struct update){journal, id, NULL, line, was_made});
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

        if (!g_str_equal(theirs, ours))
            return fail_with(error, EINVAL,
                             "the journal %s is for the %s \"%s\", not \"%s\"; give --write-back "
                             "another directory",
                             path, keys[i], theirs, ours);
    }
    return true;
}

static bool load_entry(struct journal *journal, json_t *json, const char *line)
{
    const json_t *id = json_object_get(json, "id");
    AUTO(deferred) change = deferred_decode(json);

    if (change)
        set_entry(journal, change, line);
    else if (json_is_integer(id) && g_strcmp0(json_string_at(json, "op"), "done") == 0)
        drop_entry(journal, json_integer_value(id));
    else
        return false;
    return true;
}

static bool refuse_dir(const struct journal *journal, int cause, GError **error)
{
    if (cause == EWOULDBLOCK)
        return fail_with(error, cause,
                         "the journal in %s is in use by another mount; give each mount its own "
                         "--write-back directory",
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
        else if (number > 1 && !load_entry(journal, json, line))
            return fail_with(error, EINVAL,
                             "line %zu of the journal %s is damaged or too long; mend or remove "
                             "that line",
                             number, path);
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

    g_autofree char *path = file_path(journal, journal->number);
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
        g_hash_table_add(needed, ((struct entry *)link->data)->content.text);
    g_dir_rewind(dir);
    for (const char *name; (name = g_dir_read_name(dir));) {
        bool is_content = g_str_has_prefix(name, CONTENT_PREFIX) &&
                          strlen(name) == strlen(CONTENT_PREFIX) + RANDOM_ID_LENGTH;

        if (is_content ? !g_hash_table_contains(needed, name + strlen(CONTENT_PREFIX))
                       : file_number(name) > 0 && file_number(name) < journal->number)
            unlinkat(journal->dir_fd, name, 0);
    }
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

    int result = compact(journal);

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
                                .entries = g_hash_table_new(g_int64_hash, g_int64_equal)};
    if (!journal->header)
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "the bucket and its directory must be UTF-8");
    if (!journal->header || !task_offload(take_over, &(struct opening){journal, error})) {
        journal_close(journal);
        return NULL;
    }
    for (GList *link = journal->order.head; link; link = link->next) {
        g_autoptr(json_t) json = json_loads(((struct entry *)link->data)->line, 0, NULL);

        g_ptr_array_add(left, deferred_decode(json));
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
        compact(journal);
        close(journal->fd);
    }
    return journal->dir_fd >= 0 ? close(journal->dir_fd) : 0;
}

void journal_close(struct journal *journal)
{
    task_offload(close_files, journal);
    while (journal->order.head)
        drop_entry(journal, ((struct entry *)journal->order.head->data)->id);
    g_hash_table_unref(journal->entries);
    json_decref(journal->header);
    g_free(journal->dir);
    g_free(journal);
}
