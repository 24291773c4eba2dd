#include "cli/commands/stats.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/control_client.h"
#include "cli/commands/stats_format.h"

#define REFRESH SECOND
#define CLEAR_SCREEN "\033[H\033[J"

static json_t *ask_for_summary(const struct mounted *target, GError **error)
{
    static const struct control_request request = {STATS_REQUEST, STATS_VERSION};
    g_autoptr(GString) reply = control_ask(target, &request, error);
    struct metrics_summary summary = {0};

    if (!reply)
        return NULL;
    /* A daemon of another release may have more figures, or fewer. */
    memcpy(&summary, reply->str, MIN(reply->len, sizeof summary));
    return metrics_summary_to_json(&summary);
}

static json_t *ask(const struct mounted *target, GError **error)
{
    static const struct control_request request = {STATS_REQUEST, STATS_JSON_VERSION};
    g_autoptr(GError) failure = NULL;
    g_autoptr(GString) reply = control_ask(target, &request, &failure);

    if (!reply && failure->code == EOPNOTSUPP)
        return ask_for_summary(target, error);
    if (!reply) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }

    json_t *report = json_loadb(reply->str, reply->len, 0, NULL);

    if (!report)
        g_set_error(error, GCSFUSE_ERROR, EBADMSG, "its daemon's reply is not JSON");
    return report;
}

static bool print(const char *preamble, const char *text, const char *ending, GError **error)
{
    if (printf("%s%s%s", preamble, text, ending) < 0 || fflush(stdout) != 0)
        return fail_with(error, EIO, "cannot print the figures: %s", g_strerror(errno));
    return true;
}

/* With `before`, the page replaces the last one on the screen. */
static bool show(const struct mounted *target, const json_t *report,
                 const struct metrics_summary *before, GError **error)
{
    g_autofree char *title = g_strconcat(target->bucket, " on ", target->path, NULL);
    g_autofree char *safe_title = log_one_line(title);
    g_autoptr(GString) out = g_string_new(safe_title);
    struct winsize window;

    g_string_append(out, "\n\n");
    stats_format(out, report, before, target->bucket);
    if (before && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
        stats_fit(out, window.ws_row);
    return print(before ? CLEAR_SCREEN : "", out->str, "", error);
}

/* Ends when the mount does. Keeps the latest report in `report`. */
static void watch(const struct mounted *target, json_t **report, GError **error)
{
    struct metrics_summary before = metrics_summary_from_json(*report);

    while (show(target, *report, &before, error)) {
        g_usleep(REFRESH);
        before = metrics_summary_from_json(*report);
        json_decref(*report);
        *report = ask(target, NULL);
        if (!*report) {
            puts("\nThe mount has ended.");
            return;
        }

        struct metrics_summary now = metrics_summary_from_json(*report);

        /* Another daemon has taken the mount point over. */
        if (now.operations < before.operations)
            before = now;
    }
}

bool stats_run(char **arguments, GError **error)
{
    bool as_json;
    AUTO(mounted) target = command_lone_mount("stats", arguments, &as_json, error);
    g_autoptr(GError) failure = NULL;

    if (!target)
        return as_json;

    json_t *report = ask(target, &failure);

    if (!report) {
        if (!as_json && control_failure_means_mount(target, "stats", failure))
            return false;
        g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                                   "cannot get the figures of %s: ", target->path);
    } else if (as_json) {
        command_print_json(report, error);
    } else if (isatty(STDOUT_FILENO)) {
        watch(target, &report, error);
    } else {
        show(target, report, NULL, error);
    }
    json_decref(report);
    return true;
}
