#include "cli/commands/stats.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands/stats_format.h"
#include "kernel/mount_point.h"

#define COMMAND "stats"
#define REFRESH SECOND
#define CLEAR_SCREEN "\033[H\033[J"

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

static int become_owner_and_ask(const struct mounted *target, struct metrics_summary *summary)
{
    /* The owner may be unable to follow the path. */
    int root = open(target->path, O_PATH | O_CLOEXEC);

    if (root < 0 || setresgid(target->gid, target->gid, target->gid) != 0 ||
        setresuid(target->uid, target->uid, target->uid) != 0)
        return -errno;
    return ask_at(root, ".", summary);
}

/* Without allow_other the kernel admits only the owner's very ids, so root sends a child. */
static int ask_as_owner(const struct mounted *target, struct metrics_summary *summary)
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

static int ask(const struct mounted *target, struct metrics_summary *summary)
{
    int result = ask_at(AT_FDCWD, target->path, summary);

    return result == -EACCES && geteuid() == 0 ? ask_as_owner(target, summary) : result;
}

static bool show(const struct mounted *target, const char *preamble,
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
static void watch(const struct mounted *target, struct metrics_summary now, GError **error)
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

    g_autofree char *path = resolve(argv[2]);
    AUTO(mounted) target = path ? mount_point_find(path) : NULL;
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
