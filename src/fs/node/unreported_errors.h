/* Private to fs/: changes that failed with nobody to tell. The next fsync of a directory above one
 * reports it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeros has none. */
struct unreported_errors {
    bool any;
    GSList *names;    /* names of objects */
    bool forgot_some; /* there were too many, so any directory may have one */
};

void unreported_errors_note(struct unreported_errors *errors, const char *name);

/* Whether there has been one under `prefix` since that was last said. */
bool unreported_errors_report(struct unreported_errors *errors, const char *prefix);

void unreported_errors_clear(struct unreported_errors *errors);
