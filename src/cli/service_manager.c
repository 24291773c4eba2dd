#include "cli/service_manager.h"

#include "base/environment.h"
#include "base/json.h"
#include "base/log.h"
#include "net/grpc/status.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Even with every byte escaped, a line then fits in PIPE_BUF and is written whole. */
#define LONGEST_TEXT 600

struct service_manager {
    int status_fd; /* or -1 */
    uv_timer_t watchdog;
};

static bool is_writable_pipe(int fd)
{
    struct stat attributes;

    return fstat(fd, &attributes) == 0 && S_ISFIFO(attributes.st_mode) &&
           (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static int find_status_pipe(void)
{
    const char *text = environment_get("GCSFUSE_STATUS_FD");
    guint64 fd;

    if (!text)
        return -1;
    if (g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &fd, NULL) && is_writable_pipe((int)fd))
        return (int)fd;
    log_warning("Ignoring GCSFUSE_STATUS_FD=%s, which is not a writable pipe.", text);
    return -1;
}

/* A reader that has fallen behind loses the line, as it must not stop the mount. */
static void write_status(int fd, enum grpc_code status, const char *text)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};

    if (fd < 0 || poll(&room, 1, 0) != 1)
        return;

    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, LONGEST_TEXT));
    g_autoptr(json_t) record = json_pack("{s:i,s:s}", "status", status, "error", valid);
    g_autofree char *line = json_dumps(record, JSON_COMPACT);

    dprintf(fd, "%s\n", line);
}

static void feed_watchdog(uv_timer_t *timer)
{
    sd_notify(false, "WATCHDOG=1");
}

struct service_manager *service_manager_new(bool foreground)
{
    struct service_manager *service_manager = g_new(struct service_manager, 1);
    uint64_t limit = 0;

    /* A daemon that has detached is not the service whose environment it inherited. */
    if (!foreground)
        g_unsetenv("NOTIFY_SOCKET");
    service_manager->status_fd = foreground ? find_status_pipe() : -1;
    uv_timer_init(task_loop(), &service_manager->watchdog);
    if (sd_watchdog_enabled(false, &limit) > 0) {
        uint64_t period = MAX(limit / MILLISECOND / 4, 1);

        uv_timer_start(&service_manager->watchdog, feed_watchdog, period, period);
    }
    return service_manager;
}

void service_manager_free(struct service_manager *service_manager)
{
    task_close_handle(&service_manager->watchdog);
    g_free(service_manager);
}

void service_manager_report_setback(struct service_manager *service_manager, const GError *failure)
{
    g_autofree char *line = log_one_line(failure->message);

    sd_notifyf(false, "STATUS=Waiting: %s", line);
    if (failure->code == ENOENT)
        write_status(service_manager->status_fd, GRPC_NOT_FOUND, line);
    if (failure->code == EACCES || failure->code == ENOKEY)
        write_status(service_manager->status_fd, GRPC_PERMISSION_DENIED, line);
}

void service_manager_report_ready(struct service_manager *service_manager)
{
    sd_notify(false, "READY=1\nSTATUS=Mounted");
    write_status(service_manager->status_fd, GRPC_OK, "");
}

void service_manager_report_stopping(void)
{
    sd_notify(false, "STOPPING=1\nSTATUS=Unmounting and sending changes");
}
