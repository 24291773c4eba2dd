#include "cli/commands/stats.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands/control_client.h"
#include "cli/commands/stats_format.h"

#define REFRESH SECOND
#define CLEAR_SCREEN "\033[H\033[J"

static bool ask(const struct mounted *target, struct metrics_summary *summary, GError **error)
{
    static const struct control_request request = {STATS_REQUEST, STATS_VERSION};
    g_autoptr(GString) reply = control_ask(target, &request, error);

    if (!reply)
        return false;
    /* A daemon of another release may have more figures, or fewer. */
    *summary = (struct metrics_summary){0};
    memcpy(summary, reply->str, MIN(reply->len, sizeof *summary));
    return true;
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
        if (!ask(target, &now, NULL)) {
            puts("\nThe mount has ended.");
            return;
        }
        /* Another daemon has taken the mount point over. */
        if (now.operations < before.operations)
            before = now;
    }
}

bool stats_run(char **arguments, GError **error)
{
    if (g_strv_length(arguments) != 1 || arguments[0][0] == '-')
        return false;

    AUTO(mounted) target = control_find_mount(arguments[0]);
    g_autoptr(GError) failure = NULL;
    struct metrics_summary now;

    if (!target)
        return false;
    if (!ask(target, &now, &failure)) {
        if (control_failure_means_mount(target, "stats", failure))
            return false;
        g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                                   "cannot get the figures of %s: ", target->path);
    } else if (isatty(STDOUT_FILENO)) {
        watch(target, now, error);
    } else {
        show(target, "", &now, NULL, error);
    }
    return true;
}
