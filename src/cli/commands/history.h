/* `gcsfuse versions` and `gcsfuse restore`. Each is as in struct command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool versions_run(char **arguments, GError **error);
bool restore_run(char **arguments, GError **error);
