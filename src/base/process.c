#include "base/process.h"

#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

#include "base/units.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* The kernel turns other fatal signals into SIGKILL, but not while one is already pending. */
#define FATAL_UNLESS_HANDLED                                                                       \
    (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGHUP) |         \
     SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGABRT))

/* A thread with a table of descriptors of its own can free one that the rest of us still have. */
static void *read_with_own_descriptors(void *path)
{
    char *text = NULL;

    if (unshare(CLONE_FILES) == 0 && close(STDIN_FILENO) == 0)
        g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* Whether a close commits hangs on the answer, so it must come when descriptors have run out too.
 */
static char *status_of(pid_t thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", thread);
    g_autoptr(GError) error = NULL;
    char *status = NULL;

    if (g_file_get_contents(path, &status, NULL, &error) || error->code != G_FILE_ERROR_MFILE)
        return status;

    GThread *reader = g_thread_try_new("status", read_with_own_descriptors, path, NULL);

    return reader ? g_thread_join(reader) : NULL;
}

static uint64_t field(const char *status, const char *label, unsigned base)
{
    const char *line = status ? strstr(status, label) : NULL;

    return line ? g_ascii_strtoull(line + strlen(label), NULL, base) : 0;
}

bool process_is_dying(pid_t thread)
{
    g_autofree char *status = status_of(thread);
    uint64_t pending = field(status, "\nSigPnd:", 16) | field(status, "\nShdPnd:", 16);
    uint64_t survived = field(status, "\nSigBlk:", 16) | field(status, "\nSigIgn:", 16) |
                        field(status, "\nSigCgt:", 16);

    return pending & ~survived & FATAL_UNLESS_HANDLED;
}

pid_t process_of(pid_t thread)
{
    g_autofree char *status = thread > 0 ? status_of(thread) : NULL;

    return field(status, "\nTgid:", 10);
}

size_t process_own_memory(const char *name)
{
    g_autofree char *status = status_of(getpid());
    g_autofree char *label = g_strconcat("\n", name, ":", NULL);

    return field(status, label, 10) * KIB;
}

bool process_is_exiting(pid_t thread)
{
    g_autofree char *status = thread > 0 ? status_of(thread) : NULL;

    /* Its memory goes before its files do. */
    return status && !strstr(status, "\nVmSize:");
}

GArray *process_groups(pid_t thread)
{
    static const char label[] = "\nGroups:\t";
    g_autofree char *status = thread > 0 ? status_of(thread) : NULL;
    char *next = status ? strstr(status, label) : NULL;
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(gid_t));

    for (next = next ? next + strlen(label) : ""; g_ascii_isdigit(*next); next += *next == ' ') {
        gid_t group = g_ascii_strtoull(next, &next, 10);

        g_array_append_val(groups, group);
    }
    return groups;
}
