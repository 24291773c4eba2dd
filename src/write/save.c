/* The last resort for a draft that cannot be committed: puts what is only on this machine in a
 * file, and describes where the rest is. See saved/saved.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "store/scratch.h"
#include "write/content/assemble.h"
#include "write/content/disk.h"
#include "write/saved/description.h"
#include "write/saved/files.h"
#include "write/state.h"

/* The server may be the reason why the draft is being saved, and the daemon may be stopping. So
 * more than this is left where it is, in the bucket or in the spill file. */
#define SERVER_PATIENCE (5 * SECOND)
#define COPY_MAX (256 * MIB)
/* What a saved draft takes besides its bytes. */
#define OVERHEAD (8 * KIB)
#define USAGE_LIFETIME (10 * SECOND)
#define SHORTAGE_PAUSE (50 * MILLISECOND)

struct saving {
    struct draft *draft;
    struct staging *staging;
    struct map *content;
    struct map *gaps; /* as in gaps.h, and as long as `content` */
    struct saved *saved;
    char *copy_buffer;
    char **dirs;
    uint64_t spilled;
    uint64_t in_memory;
    int64_t paused_late; /* for descriptors, since the task was cancelled */

    /* Of the attempt in one directory. */
    const char *dir;
    bool allows_loss;
    int fd;
    int description_fd;
    uint64_t charged; /* against the limit */
    bool met_limit;
};

static uint64_t room_in(const char *dir)
{
    struct statvfs disk;

    return statvfs(dir, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}

static bool is_spilled(struct span span)
{
    return span_buffer(span) && span_buffer(span)->slot.fd >= 0;
}

static int measure_usage(void *arg)
{
    struct saving *saving = arg;

    saving->staging->saved.used = saved_disk_usage(saving->dirs);
    return 0;
}

/* The user may have made room. Saves under way have charged for more than is on the disk yet. */
static TASK_FN void begin_saving(struct saving *saving)
{
    struct saved_space *space = &saving->staging->saved;

    task_mutex_lock(&space->measuring);
    if (space->saves == 0 && g_get_monotonic_time() >= space->measure_at) {
        task_offload(measure_usage, saving);
        space->measure_at = g_get_monotonic_time() + USAGE_LIFETIME;
    }
    space->saves++;
    task_mutex_unlock(&space->measuring);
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

static int remove_file(void *path)
{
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

/* Sets where the bytes of `span`, which is of a buffer, end up. Fails if the file does. */
static TASK_FN int save_local(struct saving *saving, struct span span, struct saved_range *range)
{
    range->where = IN_LOSS;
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
static TASK_FN int save_patiently_in(struct saving *saving, const char *dir, bool allows_loss)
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

/* Only if no directory takes it all will one do that takes a part. Fails as the first does. */
static TASK_FN int save_somewhere(struct saving *saving)
{
    int failure = 0;

    for (int allows_loss = false; allows_loss <= true; allows_loss++) {
        for (char **dir = saving->dirs; *dir; dir++) {
            int result = save_patiently_in(saving, *dir, allows_loss);

            if (result == 0)
                return 0;
            failure = failure ?: result;
        }
    }
    if (saving->saved->spill_path)
        task_offload(remove_file, saving->saved->spill_path);
    return failure;
}

static TASK_FN int keep_parts_in_bucket(void *store)
{
    store_keep_scratch(store);
    return 0;
}

/* From now on they are the saved draft's to delete. */
static TASK_FN void give_up_parts(struct saving *saving)
{
    bool any = false;

    SAVED_FOREACH (range, saving->saved) {
        if (range->where == IN_PART) {
            span_remote(map_at(saving->content, range->extent.start))->owned = false;
            any = true;
        }
    }
    if (any)
        task_group_spawn(&saving->staging->deletions, keep_parts_in_bucket, saving->draft->store);
}

static void report(const struct saving *saving, int result)
{
    if (saving->met_limit)
        log_error("Saved drafts have reached --recovery-limit, %" PRIu64
                  " MiB, so written bytes of %s are being lost. Raise it, or make room: see "
                  "`gcsfuse recover list`.",
                  saving->staging->saved.limit / MIB, saving->saved->name);
    if (result == 0)
        saved_report(saving->saved);
    else
        log_error("Cannot upload %s: %s. Its changes are lost, as saving them failed too: %s.",
                  saving->saved->name, saving->saved->reason, g_strerror(-result));
}

/* Extends `content` over any write that failed at its end, so that it cannot pass for whole. */
static struct map *gaps_within(const struct gaps *gaps, struct map *content)
{
    if (!gaps->map)
        return map_new(content->extent);
    MAP_FOREACH (span, gaps->map)
        if (span.backing && span.extent.end > content->extent.end)
            map_resize(content, span.extent.end);
    return map_slice(gaps->map, content->extent);
}

int draft_save(struct draft *draft, const struct store_target *target, const char *reason)
{
    AUTO(saved) saved = saved_new(draft->store, target, reason);

    /* A merge would take away parts that are about to be named. */
    draft->keeps_local = true;
    join_within(&draft->background, SERVER_PATIENCE);

    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    AUTO(map) gaps = gaps_within(&draft->gaps, content);
    g_autofree char *copy_buffer = g_malloc(PREFETCHER_MAX_READ);
    g_auto(GStrv) dirs = saved_dirs(draft->staging->temp_dir, draft->staging->journal_dir);
    struct saving saving = {draft, draft->staging, content, gaps, saved, copy_buffer, dirs};

    MAP_FOREACH (span, content)
        if (span_buffer(span))
            *(is_spilled(span) ? &saving.spilled : &saving.in_memory) += extent_length(span.extent);
    begin_saving(&saving);

    int result = save_somewhere(&saving);

    draft->staging->saved.saves--;
    if (result == 0)
        give_up_parts(&saving);
    report(&saving, result);
    return result;
}
