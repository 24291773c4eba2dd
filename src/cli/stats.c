#include "cli/stats.h"

#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/auto.h"
#include "base/error.h"
#include "base/log.h"

#define COMMAND "stats"
#define REFRESH SECOND
#define CLEAR_SCREEN "\033[H\033[J"

struct target {
    char *path;
    char *bucket;
    uid_t uid;
    gid_t gid;
};

static void target_free(struct target *target)
{
    g_free(target->path);
    g_free(target->bucket);
    g_free(target);
}

DEFINE_AUTO(target, target_free)

static unsigned id_option(const struct mntent *entry, const char *name)
{
    const char *option = hasmntopt(entry, name);

    return option ? g_ascii_strtoull(option + strlen(name) + 1, NULL, 10) : 0;
}

/* Unlike realpath, this asks nothing of a mount that is dead or that is closed to us. */
static char *resolve(const char *dir)
{
    int fd = open(dir, O_PATH | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    char *path = g_file_read_link(link, NULL);

    close(fd);
    return path;
}

/* NULL unless the uppermost mount on `dir` is of our type. */
static struct target *find_target(const char *dir)
{
    g_autofree char *path = resolve(dir);
    FILE *table = path ? setmntent("/proc/self/mounts", "re") : NULL;
    struct target *target = NULL;

    if (!table)
        return NULL;
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (!g_str_equal(entry->mnt_dir, path))
            continue;
        g_clear_pointer(&target, target_free);
        if (!g_str_equal(entry->mnt_type, "fuse.gcsfuse"))
            continue;
        target = g_new(struct target, 1);
        *target = (struct target){g_strdup(path), g_strdup(entry->mnt_fsname),
                                  id_option(entry, "user_id"), id_option(entry, "group_id")};
    }
    endmntent(table);
    return target;
}

/* Nothing stays open between questions, or the mount would be too busy to unmount. */
static int ask_at(int parent, const char *path, struct metrics_summary *summary)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -errno;

    int result = ioctl(fd, METRICS_IOCTL, summary) == 0 ? 0 : -errno;

    close(fd);
    return result;
}

static int become_owner_and_ask(const struct target *target, struct metrics_summary *summary)
{
    /* The owner may be unable to follow the path. */
    int root = open(target->path, O_PATH | O_CLOEXEC);

    if (root < 0 || setresgid(target->gid, target->gid, target->gid) != 0 ||
        setresuid(target->uid, target->uid, target->uid) != 0)
        return -errno;
    return ask_at(root, ".", summary);
}

/* Without allow_other the kernel admits only the owner's very ids, so root sends a child. */
static int ask_as_owner(const struct target *target, struct metrics_summary *summary)
{
    struct metrics_summary *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return -errno;

    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(-become_owner_and_ask(target, shared));

    bool answered = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);

    *summary = *shared;
    munmap(shared, sizeof *shared);
    return answered ? -WEXITSTATUS(status) : -EACCES;
}

static int ask(const struct target *target, struct metrics_summary *summary)
{
    int result = ask_at(AT_FDCWD, target->path, summary);

    return result == -EACCES && geteuid() == 0 ? ask_as_owner(target, summary) : result;
}

static char *size_text(uint64_t size)
{
    char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    g_auto(GStrv) words = g_strsplit(text, "\u00a0", -1);

    /* GLib's no-break space would upset columns and scripts. */
    g_free(text);
    return g_strjoinv(" ", words);
}

static char *count_text(uint64_t count)
{
    return g_strdup_printf("%" PRIu64, count);
}

/* `elapsed` is 0 if there is no rate to show. */
static void put_flow(GString *out, const char *title, char *(*text_of)(uint64_t), uint64_t now,
                     uint64_t before, uint64_t elapsed)
{
    g_autofree char *total = text_of(now);

    g_string_append_printf(out, "%-18s %12s", title, total);
    if (elapsed > 0) {
        uint64_t milliseconds = MAX(elapsed / MILLISECOND, 1);
        g_autofree char *rate = text_of(((now - before) * 1000 + milliseconds / 2) / milliseconds);

        g_string_append_printf(out, " %12s/s", rate);
    }
    g_string_append_c(out, '\n');
}

static void put_size(GString *out, const char *title, uint64_t size)
{
    put_flow(out, title, size_text, size, 0, 0);
}

static void put_share(GString *out, const char *title, char *(*text_of)(uint64_t), uint64_t part,
                      uint64_t whole)
{
    g_autofree char *part_text = text_of(part);
    g_autofree char *whole_text = text_of(whole);

    g_string_append_printf(out, "%-18s %12s", title, part_text);
    if (whole > 0)
        g_string_append_printf(out, "   %.0f%% of %s", 100 * (double)part / (double)whole,
                               whole_text);
    g_string_append_c(out, '\n');
}

void stats_format(GString *out, const struct metrics_summary *now,
                  const struct metrics_summary *before)
{
    const struct metrics_summary *then = before ?: now;
    uint64_t elapsed = now->taken_at - then->taken_at;

    put_flow(out, "Read", size_text, now->bytes_read, then->bytes_read, elapsed);
    put_flow(out, "Written", size_text, now->bytes_written, then->bytes_written, elapsed);
    put_flow(out, "Downloaded", size_text, now->bytes_downloaded, then->bytes_downloaded, elapsed);
    put_flow(out, "Uploaded", size_text, now->bytes_uploaded, then->bytes_uploaded, elapsed);
    put_flow(out, "File operations", count_text, now->operations, then->operations, elapsed);
    put_flow(out, "Requests", count_text, now->requests, then->requests, elapsed);
    put_flow(out, "Retries", count_text, now->retries, then->retries, elapsed);
    g_string_append_c(out, '\n');
    put_share(out, "Metadata hits", count_text, now->lookup_hits,
              now->lookup_hits + now->lookup_misses);
    if (now->file_cache_hits + now->file_cache_misses > 0)
        put_share(out, "Disk cache hits", count_text, now->file_cache_hits,
                  now->file_cache_hits + now->file_cache_misses);
    put_share(out, "Read-ahead used", size_text, now->read_ahead_used,
              now->read_ahead_used + now->read_ahead_wasted);
    g_string_append_c(out, '\n');
    put_share(out, "Memory", size_text, now->resident_bytes, now->memory_limit);
    put_size(out, "  file data", now->buffer_bytes);
    put_size(out, "  metadata cache", now->metadata_bytes);
    put_size(out, "Unsent", now->unsent_bytes);
}

static bool show(const struct target *target, const char *preamble,
                 const struct metrics_summary *now, const struct metrics_summary *before,
                 GError **error)
{
    g_autofree char *title = g_strconcat(target->bucket, " on ", target->path, NULL);
    g_autofree char *safe_title = log_one_line(title);
    g_autoptr(GString) out = g_string_new(preamble);

    g_string_append_printf(out, "%s\n\n", safe_title);
    stats_format(out, now, before);
    if (fputs(out->str, stdout) < 0 || fflush(stdout) != 0)
        return fail_with(error, EIO, "cannot print the figures: %s", g_strerror(errno));
    return true;
}

/* Ends when the mount does. */
static void watch(const struct target *target, struct metrics_summary now, GError **error)
{
    struct metrics_summary before = now;

    while (show(target, CLEAR_SCREEN, &now, &before, error)) {
        g_usleep(REFRESH);
        before = now;
        if (ask(target, &now) < 0) {
            puts("\nThe mount has ended.");
            return;
        }
        /* Another daemon has taken the mount point over. */
        if (now.operations < before.operations)
            before = now;
    }
}

static const char *reason_for(int result)
{
    if (result == -EACCES || result == -EPERM)
        return "only the user who mounted it and root may ask";
    return result == -ENOTCONN ? "its daemon has died; mount it again" : g_strerror(-result);
}

bool stats_command(int argc, char **argv, GError **error)
{
    if (argc != 3 || !g_str_equal(argv[1], COMMAND) || argv[2][0] == '-')
        return false;

    AUTO(target) target = find_target(argv[2]);
    struct metrics_summary now = {0};
    int result = target ? ask(target, &now) : -ENOTTY;

    /* Google's gcsfuse has our type but not our ioctl. A dead mount of that very bucket is being
     * mounted again. */
    if (result == -ENOTTY || result == -ENOSYS ||
        (result == -ENOTCONN && g_str_equal(target->bucket, COMMAND)))
        return false;
    if (result < 0)
        g_set_error(error, GCSFUSE_ERROR, -result, "cannot get the figures of %s: %s", target->path,
                    reason_for(result));
    else if (isatty(STDOUT_FILENO))
        watch(target, now, error);
    else
        show(target, "", &now, NULL, error);
    return true;
}
