#include "cli/commands/commands.h"

#include <errno.h>

#include "base/error.h"
#include "cli/commands/history.h"
#include "cli/commands/reload.h"
#include "cli/commands/stats.h"
#include "cli/commands/warm.h"

const struct command commands[] = {
    {"stats", "[--json] DIR", "shows what the mount on DIR is doing", stats_run},
    {"reload", "[--json] DIR", "has the installed program take over", reload_run},
    {"warm", "[--help] PATH...", "fills the disk cache", warm_run},
    {"refresh", "PATH...", "forgets what is known of a tree", refresh_run},
    {"versions", "FILE", "lists its generations", versions_run},
    {"restore", "[--help] PATH", "brings back a generation, or a tree", restore_run},
    {"recover", "[--help]", "gets back what could not be uploaded"},
    {0},
};

bool commands_run(char **argv, GError **error)
{
    for (const struct command *command = commands; command->name; command++) {
        if (command->run && argv[0] && g_strcmp0(argv[1], command->name) == 0)
            return command->run(argv + 2, error);
    }
    return false;
}

static const char *lone_dir(char **arguments, bool *as_json)
{
    *as_json = g_strv_contains((const char *const *)arguments, "--json");
    if (g_strv_length(arguments) != 1U + *as_json)
        return NULL;

    const char *dir = arguments[g_str_equal(arguments[0], "--json")];

    return dir[0] == '-' ? NULL : dir;
}

struct mounted *command_lone_mount(const char *name, char **arguments, bool *as_json,
                                   GError **error)
{
    const char *dir = lone_dir(arguments, as_json);
    struct mounted *target = dir ? control_find_mount(dir) : NULL;

    if (!target && *as_json)
        g_set_error(error, GCSFUSE_ERROR, EINVAL,
                    "`gcsfuse %s --json` takes the mount point of a gcsfuse mount", name);
    return target;
}

/* As ASCII, so that no name can act on a terminal. */
void command_print_json(const json_t *json, GError **error)
{
    if (json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) < 0 ||
        puts("") < 0 || fflush(stdout) != 0)
        g_set_error(error, GCSFUSE_ERROR, EIO, "cannot print the figures: %s", g_strerror(errno));
}
