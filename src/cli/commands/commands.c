#include "cli/commands/commands.h"

#include "cli/commands/stats.h"

const struct command commands[] = {
    {"stats", "[--json] DIR", "shows what the mount on DIR is doing", stats_run},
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
