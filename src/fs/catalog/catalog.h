/* The room for names that outlast the mount and the server. A **catalog** is all the objects of a
 * warmed tree, on disk (read/cache/name_file.h). One recursive listing **renews** it, and for the
 * metadata TTL it then answers lookups and listings, but for the names that have been touched since
 * (node/touched.h). In an outage (outage.h) it answers however old it is. */
#pragma once

#include "fs/node/node.h"
#include "read/cache/name_file.h"

/* Reads the indexes of those on disk. Call it before any of the rest; without a disk cache there
 * are none. */
TASK_FN void catalogs_open(struct fs *fs);
void catalogs_free(struct fs *fs);

/* Gives a reference to what has the name, which may be of the missing kind; NULL if no catalog can
 * tell. The caller has a claim on `dir`. Unless `stale`, either may renew a catalog first. */
TASK_FN struct node *catalog_lookup(struct node *dir, const char *name, bool stale);

/* Fills `page` as store_list does, and gives when that was true; NEVER_KNOWN if no catalog can
 * tell. Its token begins with CATALOG_TOKEN, and goes on with the first name of the next page. */
#define CATALOG_TOKEN "\n"
TASK_FN int64_t catalog_list(struct fs *fs, const struct store_query *query, bool stale,
                             struct store_page *page);

/* Whether what is known of a file comes from a catalog that is fresh. */
bool catalog_vouches_for(const struct node *node);

/* Lists the tree under `prefix` into a catalog, which it makes if need be, and calls `visit` with
 * each object. Fails as store_list does, or with the disk's errno. */
typedef TASK_FN void catalog_visit_fn(void *arg, const struct object *object);
TASK_FN int catalog_make(struct fs *fs, const char *prefix, catalog_visit_fn *visit, void *arg);

/* Deletes those at or under `prefix`, and takes the pins from all that they name. */
TASK_FN void catalogs_drop(struct fs *fs, const char *prefix);
/* Has those that overlap `prefix` renewed at their next use. */
void catalogs_expire(struct fs *fs, const char *prefix);
