#include "cli/commands/reload.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/random_id.h"
#include "cli/commands/commands.h"
#include "cli/commands/control_client.h"

static void show(const struct mounted *target, const char *version, bool as_json)
{
    g_autofree char *path = log_one_line(target->path);
    g_autoptr(json_t) report = json_pack("{ss ss}", "path", path, "version", version);

    if (as_json)
        command_print_json(report, NULL);
    else
        printf("Reloaded %s; it is served by gcsfuse %s.\n", path, version);
}

bool reload_run(char **arguments, GError **error)
{
    bool as_json;
    AUTO(mounted) target = command_lone_mount("reload", arguments, &as_json, error);
    struct random_id id = random_id_new();
    struct control_request request = {RELOAD_REQUEST, RELOAD_VERSION, id.text, strlen(id.text)};
    g_autoptr(GError) failure = NULL;

    if (!target)
        return as_json;

    g_autoptr(GString) version = control_ask(target, &request, &failure);

    if (version)
        show(target, version->str, as_json);
    else if (!as_json && control_failure_means_mount(target, "reload", failure))
        return false;
    else
        g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                                   "cannot reload %s: ", target->path);
    return true;
}
