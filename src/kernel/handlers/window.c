#include "kernel/handlers/window.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

struct kernel_window {
    int fd;
    unsigned narrowed; /* 0 while the setting is the mount's own */
    int64_t own;       /* what that was */
};

static int64_t get(const struct kernel_window *window)
{
    char text[32] = {0};

    return pread(window->fd, text, sizeof text - 1, 0) > 0 ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static int set(const struct kernel_window *window, int64_t kib)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT "\n", kib);

    return pwrite(window->fd, text, strlen(text), 0) < 0 ? -errno : 0;
}

int kernel_window_new(const char *path, int64_t kib, struct kernel_window **window)
{
    struct statx status;

    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) != 0)
        return -errno;

    g_autofree char *setting = g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb",
                                               status.stx_dev_major, status.stx_dev_minor);
    struct kernel_window opened = {.fd = open(setting, O_RDWR | O_CLOEXEC)};

    if (opened.fd < 0)
        return -errno;

    int result = set(&opened, kib);

    if (result < 0)
        close(opened.fd);
    else
        *window = g_memdup2(&opened, sizeof opened);
    return result;
}

void kernel_window_free(struct kernel_window *window)
{
    if (!window)
        return;
    kernel_window_choose(window, 0);
    close(window->fd);
    g_free(window);
}

void kernel_window_choose(struct kernel_window *window, unsigned kib)
{
    if (!window || kib == window->narrowed)
        return;

    int64_t now = get(window);

    /* An administrator may have changed it since. */
    if (window->narrowed == 0 || now != window->narrowed)
        window->own = now;
    window->narrowed = kib < window->own ? kib : 0;

    int64_t wanted = window->narrowed ?: window->own;

    if (wanted != now)
        set(window, wanted);
}
