/* The file beside a saved draft that says what it is: a line of JSON, then one for each range.
 * These functions block. `path` is always that of the saved file itself. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "write/saved/saved.h"

#define DESCRIPTION_PREFIX "about-"

char *description_path(const char *path);

/* Makes it empty, with the disk space for `ranges` set aside. Returns a descriptor, or a negative
 * errno. */
int description_create(const char *path, size_t ranges);
/* Makes it durable too. */
int description_write(int fd, const struct saved *saved);
void description_remove(const char *path);

/* Takes untrusted text. The result has no `path`. */
struct saved *description_read(FILE *file, GError **error);

const char *whereabouts_name(enum whereabouts where);
