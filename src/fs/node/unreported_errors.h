/* Private to fs/: changes that failed with nobody to tell. The next fsync of a directory above one
 * reports it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeros has none. */
struct losses {
    bool any;
    GSList *unreported; /* names of objects */
    bool forgot_some;   /* there were too many, so any directory may have one */
};

void losses_note(struct losses *losses, const char *name);

/* Whether there has been one under `prefix` since that was last said. */
bool losses_report(struct losses *losses, const char *prefix);

void losses_clear(struct losses *losses);
