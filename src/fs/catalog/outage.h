/* Private to fs/: --serve-stale. A request that has something stale to fall back on waits only so
 * long. If the server is silent the mount is **cut off**, and falls back at once until a probe in
 * the background gets any answer. */
#pragma once

#include "fs/node/node.h"

/* Runs `ask` in a task of its own, and returns its result, unless the mount is or becomes cut off:
 * -EHOSTDOWN. That is also given in place of -EIO, which is how retries that have a limit end. */
TASK_FN int outage_attempt(struct fs *fs, TASK_FN int (*ask)(void *), void *arg);

/* Says that the server has been found silent. */
void outage_begin(struct fs *fs);

/* What memory or a catalog has, however old; NULL or NEVER_KNOWN if neither can tell. As
 * catalog_lookup and catalog_list. */
TASK_FN struct node *outage_lookup(struct node *dir, const char *name);
TASK_FN int64_t outage_list(struct node *dir, const struct store_query *query,
                            struct store_page *page);
