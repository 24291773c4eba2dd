/* What the installed program does when a daemon tries it out for a reload: all of starting up that
 * leaves the mount, the journal and the log alone. */
#pragma once

#include <stdbool.h>

/* False if the line asks for none. Otherwise it has printed the verdict, and sets `passed`. */
bool rehearsal_run(char **argv, bool *passed);
