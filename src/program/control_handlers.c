#include "program/control_handlers.h"

#include "base/metrics_json.h"
#include "program/mount_state.h"
#include "program/succession/reload.h"

static bool answer_stats(void *mount, const struct control_call *call, GError **error)
{
    struct metrics_summary summary = metrics_summarise();

    g_string_append_len(call->reply, (const char *)&summary, sizeof summary);
    return true;
}

static bool answer_stats_json(void *mount, const struct control_call *call, GError **error)
{
    json_t *report = metrics_report();
    char *text = json_dumps(report, JSON_COMPACT);

    g_string_append(call->reply, text);
    free(text);
    json_decref(report);
    return true;
}

static TASK_FN bool answer_reload(void *arg, const struct control_call *call, GError **error)
{
    struct mount *mount = arg;
    g_autofree char *id = g_strndup(call->arguments, call->length);

    g_string_append(call->reply, GCSFUSE_VERSION);
    return reload(mount->succession, mount->deed, mount->session, id, error);
}

const struct control_handler control_handlers[] = {
    {RELOAD_REQUEST, RELOAD_VERSION, answer_reload},
    {STATS_REQUEST, STATS_VERSION, answer_stats},
    {STATS_REQUEST, STATS_JSON_VERSION, answer_stats_json},
    {0},
};
