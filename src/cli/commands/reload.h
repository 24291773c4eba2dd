/* `gcsfuse reload DIR`: has the installed program take over a mount. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* As in struct command. */
bool reload_run(char **arguments, GError **error);
