/* `gcsfuse warm` and `gcsfuse refresh`. Each is as in struct command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool warm_run(char **arguments, GError **error);
bool refresh_run(char **arguments, GError **error);
