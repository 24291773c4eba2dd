#include "write/saved/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "write/content/assemble.h"
#include "write/content/disk.h"
#include "write/saved/description.h"
#include "write/saved/files.h"

/* More than this is left where it is, in the bucket or in the spill file. */
#define COPY_MAX (256 * MIB)
/* What a saved draft takes besides its bytes. */
#define OVERHEAD (8 * KIB)
#define SHORTAGE_PAUSE (50 * MILLISECOND)

static uint64_t room_in(const char *dir)
{
    struct statvfs disk;

    return statvfs(dir, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}

static bool is_spilled(struct span span)
{
    return span_buffer(span) && span_buffer(span)->slot.fd >= 0;
}

void saving_count_local(struct saving *saving)
{
    MAP_FOREACH (span, saving->content)
        if (span_buffer(span))
            *(is_spilled(span) ? &saving->spilled : &saving->in_memory) +=
                extent_length(span.extent);
}

static bool charge(struct saving *saving, uint64_t bytes)
{
    struct saved_space *space = &saving->staging->saved;

    if (space->used + bytes > space->limit)
        return false;
    space->used += bytes;
    saving->charged += bytes;
    return true;
}

/* A file that has lost its last name cannot get another, so one attempt hands it to the next. */
static void keep_spill_file(struct saving *saving)
{
    const char *temp_dir = saving->staging->temp_dir;
    char **kept = &saving->saved->spill_path;
    g_autofree char *path = saved_spill_path(saving->saved->path, temp_dir);
    bool fits = room_in(temp_dir) >= saving->spilled + saving->in_memory + OVERHEAD;

    if (saving->spilled <= (fits ? COPY_MAX : 0) ||
        spill_link(shelf_spill(saving->staging->shelf), path) < 0)
        return;
    if (*kept)
        unlink(*kept);
    g_free(*kept);
    *kept = g_steal_pointer(&path);
}

static int create_files(void *arg)
{
    struct saving *saving = arg;
    struct saved *saved = saving->saved;
    g_autofree char *base = disk_name_recalling(saved->name);
    g_autofree char *path = g_strconcat(saving->dir, "/" SAVED_PREFIX "XXXXXX-", base, NULL);

    g_mkdir_with_parents(saving->dir, 0700);
    saving->fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0600);
    if (saving->fd < 0)
        return -errno;
    saved->path = g_steal_pointer(&path);
    keep_spill_file(saving);

    uint64_t needed = saving->in_memory + (saved->spill_path ? 0 : saving->spilled);

    if (!saving->allows_loss && room_in(saving->dir) < needed)
        return -ENOSPC;
    saving->description_fd = description_create(saved->path, saving->content->count);
    return MIN(saving->description_fd, 0);
}

static int complete_files(void *arg)
{
    const struct saving *saving = arg;

    if (ftruncate(saving->fd, (off_t)saving->saved->size) < 0 || fsync(saving->fd) < 0)
        return -errno;

    int result = saving->saved->spill_path ? spill_sync(shelf_spill(saving->staging->shelf)) : 0;

    return result ?: description_write(saving->description_fd, saving->saved);
}

static int close_files(void *arg)
{
    const struct saving *saving = arg;

    if (saving->fd >= 0)
        close(saving->fd);
    return saving->description_fd >= 0 ? close(saving->description_fd) : 0;
}

static int remove_attempt(void *path)
{
    description_remove(path);
    return unlink(path);
}

static TASK_FN int read_step(struct saving *saving, struct extent step)
{
    AUTO(map) slice = map_slice(saving->content, step);

    return map_assemble(slice, saving->copy_buffer);
}

static TASK_FN int write_step(struct saving *saving, struct extent step)
{
    struct disk_io io = {saving->fd, step.start, saving->copy_buffer, extent_length(step)};

    return disk_write(&io, 1);
}

/* Sets where the bytes of `span`, which is or was of a buffer, end up. Fails if the file does. */
static TASK_FN int save_local(struct saving *saving, struct span span, struct saved_range *range)
{
    range->where = IN_LOSS;
    if (span_is_shed(span))
        return 0;
    if (!charge(saving, extent_length(span.extent))) {
        saving->met_limit = true;
        return 0;
    }
    if (saving->saved->spill_path && is_spilled(span)) {
        range->where = IN_SPILL;
        range->offset = span_buffer(span)->slot.offset + span.offset;
        span_buffer(span)->fate = SLOT_SAVED;
        return 0;
    }
    if (read_step(saving, span.extent) < 0)
        return 0;

    int result = write_step(saving, span.extent);

    if (result == 0)
        range->where = IN_FILE;
    return saving->allows_loss ? 0 : result;
}

static void save_hole(struct saving *saving, struct extent hole)
{
    AUTO(map) gaps = map_slice(saving->gaps, hole);

    MAP_FOREACH (span, gaps)
        saved_add(saving->saved,
                  (struct saved_range){span.extent, span.backing ? IN_GAP : IN_HOLE});
}

static TASK_FN int save_span(struct saving *saving, struct span span)
{
    const struct remote *remote = span_remote(span);
    struct saved_range range = {span.extent, IN_OBJECT, span.offset,
                                remote ? remote->object : NULL};
    int result = remote ? 0 : save_local(saving, span, &range);

    if (remote && remote->role != REMOTE_FILE)
        range.where = IN_PART;
    saved_add(saving->saved, range);
    return result;
}

static TASK_FN int save_spans(struct saving *saving)
{
    int result = 0;

    MAP_FOREACH (span, saving->content) {
        if (!span.backing)
            save_hole(saving, span.extent);
        else if ((result = save_span(saving, span)) < 0)
            break;
    }
    return result;
}

static void move_range(struct saved_range *range, enum whereabouts where)
{
    range->where = where;
    g_clear_pointer(&range->object, object_unref);
}

/* Unless it is `wanted`, this only finds out whether the object is still there. */
static TASK_FN void fetch_range(struct saving *saving, struct saved_range *range, bool wanted)
{
    uint64_t end = wanted ? range->extent.end : range->extent.start + 1;

    for (uint64_t start = range->extent.start; start < end; start += PREFETCHER_MAX_READ) {
        struct extent step = {start, MIN(start + PREFETCHER_MAX_READ, end)};
        int result = read_step(saving, step);

        if (result == -ESTALE || result == -ENOENT)
            move_range(range, IN_LOSS);
        if (result < 0 || !wanted || write_step(saving, step) < 0)
            return;
    }
    move_range(range, IN_FILE);
}

static int has_room_for_remotes(void *arg)
{
    const struct saving *saving = arg;

    return room_in(saving->dir) >= saved_totals(saving->saved).in_bucket + OVERHEAD;
}

/* A whole copy depends on nothing that another client could replace or collect. */
static TASK_FN int fetch_remotes(void *arg)
{
    struct saving *saving = arg;
    uint64_t bytes = saved_totals(saving->saved).in_bucket;
    bool wanted = bytes > 0 && bytes <= COPY_MAX && task_offload(has_room_for_remotes, saving) &&
                  charge(saving, bytes);

    SAVED_FOREACH (range, saving->saved)
        if (range->object && !task_cancelled() && (wanted || range->where == IN_OBJECT))
            fetch_range(saving, range, wanted);
    return 0;
}

static TASK_FN int fill_files(struct saving *saving)
{
    struct task_group fetcher = {0};
    int result = save_spans(saving);

    if (result < 0)
        return result;
    task_group_spawn(&fetcher, fetch_remotes, saving);
    join_within(&fetcher, SERVER_PATIENCE);
    return task_offload(complete_files, saving);
}

static TASK_FN int save_in(struct saving *saving, const char *dir, bool allows_loss)
{
    struct saved *saved = saving->saved;

    saving->dir = dir;
    saving->allows_loss = allows_loss;
    saving->fd = saving->description_fd = -1;
    saving->met_limit = !charge(saving, OVERHEAD);
    if (saving->met_limit)
        return -EDQUOT;

    int result = task_offload(create_files, saving) ?: fill_files(saving);

    task_offload(close_files, saving);
    if (result == 0)
        return 0;
    if (saved->path)
        task_offload(remove_attempt, saved->path);
    g_clear_pointer(&saved->path, g_free);
    saved_clear_ranges(saved);
    saving->staging->saved.used -= saving->charged;
    saving->charged = 0;
    return result;
}

static int pause_thread(void *unused)
{
    g_usleep(SHORTAGE_PAUSE);
    return 0;
}

/* Descriptors come back as connections and other saves end, so a shortage is waited out. Once the
 * daemon is stopping, that is only for as long as another save may hold them. */
int saving_attempt(struct saving *saving, const char *dir, bool allows_loss)
{
    for (bool warned = false;; warned = true) {
        int result = save_in(saving, dir, allows_loss);

        if ((result != -EMFILE && result != -ENFILE) || saving->paused_late > 2 * SERVER_PATIENCE)
            return result;
        if (!warned)
            log_warning("Waiting to save %s: %s.", saving->saved->name, g_strerror(-result));
        if (task_sleep(SHORTAGE_PAUSE) < 0) {
            task_offload(pause_thread, NULL);
            saving->paused_late += SHORTAGE_PAUSE;
        }
    }
}
