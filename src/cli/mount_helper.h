/* What mount(8) says to its helper, put into the daemon's words. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct mount_helper_call {
    char **command;  /* the daemon's argv; free it with g_strfreev */
    bool only_check; /* -f */
    bool verbose;    /* -v */
};

/* Takes `HELPER BUCKET DIR [-sfnv] [-t TYPE] [-o LIST]...` in any order. It leaves the values of
 * flags for the daemon to judge. */
bool mount_helper_translate(int argc, char **argv, struct mount_helper_call *call, GError **error);

/* The part of `environment` that the daemon inherits, so that a line mounted by hand behaves as it
 * will at boot. Free it with g_strfreev. */
char **mount_helper_environment(char **environment);
