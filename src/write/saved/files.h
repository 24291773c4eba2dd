/* Finding saved drafts on the disk. Others can write in /tmp, so only plain files that belong to
 * this user, and that nobody else may change, are ever listed or opened. These functions block. */
#pragma once

#include "write/saved/saved.h"

/* Where they may be, in order of preference. `journal_dir` may be NULL. */
char **saved_dirs(const char *temp_dir, const char *journal_dir);

/* The paths of those in `dirs`, sorted. */
GPtrArray *saved_find(char **dirs);

/* The disk space that they take. */
uint64_t saved_disk_usage(char **dirs);

/* The random part of the name in `path`, or NULL if it is no name of a saved draft. */
char *saved_id(const char *path);

/* The name that the spill file in `temp_dir` gets, for the saved draft at `path`. */
char *saved_spill_path(const char *path, const char *temp_dir);

/* For reading. Returns a descriptor, or a negative errno: -EPERM if it is not to be trusted. */
int saved_open(const char *path);

/* `error` continues a sentence about the file. */
struct saved *saved_load(const char *path, GError **error);

/* Removes its local files. */
int saved_remove(const struct saved *saved);
