/* The daemon's side of `gcsfuse reload`. The installed program is first run in a **rehearsal**,
 * which mounts nothing. Only if that passes does the daemon wind down and become that program. */
#pragma once

#include "kernel/session.h"
#include "program/succession/deed.h"
#include "program/succession/succession.h"

/* Comes first on the command line of a rehearsal, with the path of the deed. A release that cannot
 * take over refuses it. */
#define REHEARSAL_FLAG "--rehearse-reload="
/* All that a rehearsal prints if it passes. Otherwise it prints why not. */
#define REHEARSAL_PASSED "ready to take over\n"

/* Returns only if the daemon stays, or in the next one, to which the request `id` is put again. */
TASK_FN bool reload(struct succession *succession, const struct deed *deed, struct session *session,
                    const char *id, GError **error);
