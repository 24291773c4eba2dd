#include "auth/program.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/wait.h>
#include <unistd.h>

/* It runs about once an hour, so looking in on it is cheap enough. */
#define LOOK_INTERVAL (10 * MILLISECOND)

struct child {
    char **argv;
    char **environment;
    GError **error;
    GPid pid;
    int output;
};

static void leave_session(void *unused)
{
    setsid();
}

/* GLib closes every other descriptor, so the child cannot keep a dead mount's connection open. */
static int start(void *arg)
{
    struct child *child = arg;

    if (!g_spawn_async_with_pipes(
            NULL, child->argv, child->environment,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES,
            leave_session, NULL, &child->pid, NULL, &child->output, NULL, child->error))
        return -ENOEXEC;
    g_unix_set_fd_nonblocking(child->output, TRUE, NULL);
    return 0;
}

static int put_down(void *arg)
{
    const struct child *child = arg;

    kill(-child->pid, SIGKILL);
    return TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
}

static int drain(int fd, size_t limit, GString *output)
{
    char buffer[4096];

    for (ssize_t got; output->len <= limit && (got = read(fd, buffer, sizeof buffer)) > 0;)
        g_string_append_len(output, buffer, got);
    return output->len > limit ? -EFBIG : 0;
}

int program_run(char **argv, char **environment, int64_t timeout, size_t limit, GString *output,
                int *status, GError **error)
{
    struct child child = {argv, environment, error};
    int64_t deadline = g_get_monotonic_time() + timeout;
    int result = task_offload(start, &child);
    bool ended = false;

    if (result < 0)
        return result;
    while (result == 0 && !ended) {
        ended = waitpid(child.pid, status, WNOHANG) != 0;
        result = drain(child.output, limit, output);
        if (result == 0 && !ended)
            result = g_get_monotonic_time() < deadline ? task_sleep(LOOK_INTERVAL) : -ETIMEDOUT;
    }
    if (!ended)
        task_offload(put_down, &child);
    close(child.output);
    return result;
}
