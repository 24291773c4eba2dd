/* The one rule for the environment: an empty variable counts as unset. */
#pragma once

#include <glib.h>

/* NULL if it is unset. */
static inline const char *environment_get(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}
