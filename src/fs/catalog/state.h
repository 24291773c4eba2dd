/* Private to fs/catalog/. */
#pragma once

#include "base/sync.h"
#include "fs/catalog/catalog.h"

/* What is known from a catalog that has not been renewed in this mount has this `known_at`. */
#define LONG_AGO 1

/* It lasts as long as its fs. */
struct catalog {
    struct fs *fs;
    char *prefix;
    struct name_file *file; /* NULL once it is dropped */
    int64_t renewed_at;     /* when that listing began */
    int64_t tried_at;       /* NEVER_KNOWN if the next use is to try */
    int64_t expired_at;     /* by catalogs_expire */
    bool is_renewing;
    unsigned misses; /* since it expired */
    struct task_mutex writing;
};

struct catalogs {
    char *dir;
    GHashTable *by_prefix;
};

/* Lists the tree into a new file. With `visit` it is thorough, as catalog_make is: it also asks for
 * the markers above, and for the metadata that a listing lacks. */
TASK_FN int catalog_renew(struct catalog *catalog, catalog_visit_fn *visit, void *arg);

/* Gives a reference to the file of the catalog that has `path`, if that can answer for it, and when
 * it was true; otherwise NULL. If `stale`, one that lies beneath `path` will do. */
TASK_FN struct name_file *catalog_for(struct fs *fs, const char *path, bool stale,
                                      int64_t *known_at);

TASK_FN void catalog_unpin(const struct fs *fs, const struct object *object);
