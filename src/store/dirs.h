/* Making, removing and renaming directories, which are marker objects or, where the bucket has
 * them, folders. What change.h says holds here too. */
#pragma once

#include "store/change.h"

/* A listing of up to so many entries is a probe for a directory, and is timed as a lookup. */
#define STORE_PROBE_PAGE 16

/* Whether directories are known to exist in their own right, needing no marker. */
bool store_has_folders(struct store *store);

/* As store_check_name, and -ENAMETOOLONG past the tighter limits on a folder. */
int store_check_dir_name(struct store *store, const char *name);

/* -ESTALE if it exists. A folder holds no metadata, so it gets a marker beside it if
 * `needs_metadata`; otherwise `marker` may come back NULL. */
TASK_FN int store_make_dir(struct store *store, const char *name, pairs metadata,
                           bool needs_metadata, struct object **marker);

/* For a directory that was just seen to hold nothing but `marker`, which may be NULL. */
TASK_FN int store_remove_dir(struct store *store, const char *name, const struct object *marker);

/* In one step, which may or may not change the versions of the objects inside. An empty
 * directory at `to`, with `marker`, is removed first. -EOPNOTSUPP without folders. */
TASK_FN int store_rename_dir(struct store *store, const char *from, const char *to,
                             const struct object *marker);
