/* The **deed** of a mount: what the next process needs in order to read the same command line as
 * the first did, and what it may not change. */
#pragma once

#include "cli/options.h"

struct deed {
    char *program;        /* where it is installed, with no symlink followed */
    char *dir;            /* where relative paths start */
    GString *config_text; /* that is in force; NULL if there is no config file */
    bool config_was_piped;
    char *instant; /* that --as-of was taken to mean; NULL if there is none */
    char **fixed;  /* names of settings and their values, in turn */
};

/* For a first daemon, before it leaves its directory. */
void deed_draw_up(struct deed *deed);
void deed_clear(struct deed *deed);

/* Reads that of the last daemon, and prepares options_parse. Unless it is to `reread` the config,
 * that is as the last daemon had it. Fails for a version that this program does not know. */
bool deed_read(struct deed *deed, const char *path, bool reread, GError **error);

/* Whether the new `options` leave alone what cannot change while a mount lasts. */
bool deed_permits(const struct deed *deed, const struct options *options, GError **error);

/* Returns a file in memory that has the deed of a daemon with these options, or a negative errno.
 */
int deed_write(struct deed *deed, const struct options *options);
