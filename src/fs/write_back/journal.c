/* Appends to the journal, and compacts it. */
#include "fs/write_back/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "fs/write_back/journal_state.h"
#include "write/content/disk.h"

#define NEXT_FILE "journal.new"
/* Compaction waits for so many dead bytes, and for as many as are live. */
#define DEAD_BYTES_MIN (256 * KIB)
#define DONE_LINE_MAX 40
#define RESERVATION_STEP (4 * KIB)

const char *journal_dir(const struct journal *journal)
{
    return journal->dir;
}

char *journal_content_path(const struct journal *journal, const char *id)
{
    return g_strconcat(journal->dir, "/" CONTENT_PREFIX, id, NULL);
}

char *journal_file_path(const struct journal *journal, uint64_t number)
{
    return g_strdup_printf("%s/" FILE_PREFIX "%08" PRIu64, journal->dir, number);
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
    const struct live_line *live = g_hash_table_lookup(journal->lines, &id);

    return live ? live->content : (struct random_id){0};
}

void journal_drop_line(struct journal *journal, int64_t id)
{
    struct live_line *live = g_hash_table_lookup(journal->lines, &id);

    if (!live)
        return;
    g_hash_table_remove(journal->lines, &id);
    g_queue_unlink(&journal->order, &live->link);
    journal->live_bytes -= strlen(live->line);
    g_free(live->line);
    g_free(live);
}

void journal_set_line(struct journal *journal, const struct change *change, const char *line)
{
    struct live_line *live = g_new(struct live_line, 1);

    journal_drop_line(journal, change->id);
    *live = (struct live_line){change->id, {.data = live}, g_strdup(line), change->content};
    g_hash_table_insert(journal->lines, &live->id, live);
    g_queue_push_tail_link(&journal->order, &live->link);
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

/* Sets aside the room to end `changes`, so that a disk which fills cannot keep any from ending. */
static int reserve(int fd, uint64_t *reserved, uint64_t length, size_t changes)
{
    uint64_t needed = length + changes * DONE_LINE_MAX;
    uint64_t wanted = (needed / RESERVATION_STEP + 1) * RESERVATION_STEP;

    if (needed <= *reserved)
        return 0;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)*reserved, (off_t)(wanted - *reserved)) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return -errno;
    *reserved = wanted;
    return 0;
}

static int write_live_lines(const struct journal *journal, int fd, uint64_t *length)
{
    g_autofree char *header = line_of(journal->header);
    int result = header ? write_line(fd, length, header) : -ENOMEM;

    for (GList *link = journal->order.head; link && result == 0; link = link->next)
        result = write_line(fd, length, ((struct live_line *)link->data)->line);
    return result ?: fdatasync(fd) < 0 ? -errno : 0;
}

/* The next file gets its number only once it is whole, and only then does the last one go. */
int journal_compact(struct journal *journal)
{
    g_autofree char *last = journal_file_path(journal, journal->number);
    g_autofree char *next = journal_file_path(journal, journal->number + 1);
    int fd = openat(journal->dir_fd, NEXT_FILE,
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    uint64_t length = 0, reserved = 0;

    if (fd < 0)
        return -errno;

    int result = write_live_lines(journal, fd, &length)
                     ?: reserve(fd, &reserved, length, journal->order.length);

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
    journal->reserved = reserved;
    journal->unsynced = false;
    journal->number++;
    journal->misleading = false;
    return 0;
}

struct update {
    struct journal *journal;
    int64_t id;
    const struct change *change; /* NULL to end it */
    const char *line;
    bool was_made;
};

static int append(struct journal *journal, const char *line, bool adds_change)
{
    if (journal->misleading || journal->length > 2 * journal->live_bytes + DEAD_BYTES_MIN) {
        int result = journal_compact(journal);

        if (result < 0 && journal->misleading)
            return result;
    }

    int result = adds_change ? reserve(journal->fd, &journal->reserved,
                                       journal->length + strlen(line), journal->order.length + 1)
                             : 0;

    journal->unsynced = true;
    return result ?: write_line(journal->fd, &journal->length, line);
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
    int result = update->line ? append(journal, update->line, update->change != NULL) : -EINVAL;

    if (result < 0 && (update->change || !update->was_made)) {
        remove_content_unless(journal, after, before);
        return result;
    }
    if (update->change)
        journal_set_line(journal, update->change, update->line);
    else
        journal_drop_line(journal, update->id);
    remove_content_unless(journal, before, after);
    journal->misleading |= result < 0;
    return result < 0 ? journal_compact(journal) : 0;
}

static TASK_FN int run_update(struct update update)
{
    task_mutex_lock(&update.journal->turn);
    int result = task_offload(apply_update, &update);
    task_mutex_unlock(&update.journal->turn);
    return result;
}

static int sync_file(void *arg)
{
    struct journal *journal = arg;

    if (fdatasync(journal->fd) < 0)
        return -errno;
    journal->unsynced = false;
    return 0;
}

int journal_sync(struct journal *journal)
{
    task_mutex_lock(&journal->turn);
    int result = journal->unsynced ? task_offload(sync_file, journal) : 0;
    task_mutex_unlock(&journal->turn);
    return result;
}

int journal_record(struct journal *journal, const struct change *change)
{
    g_autoptr(json_t) json = change_encode(change);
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
