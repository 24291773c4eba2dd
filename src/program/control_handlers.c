#include "program/control_handlers.h"

#include "base/metrics.h"

static bool answer_stats(void *mount, const struct control_call *call, GError **error)
{
    struct metrics_summary summary = metrics_summarise();

    g_string_append_len(call->reply, (const char *)&summary, sizeof summary);
    return true;
}

const struct control_handler control_handlers[] = {
    {STATS_REQUEST, STATS_VERSION, answer_stats},
    {0},
};
