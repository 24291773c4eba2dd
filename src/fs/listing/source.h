/* Private to fs/listing/: a page of a directory's listing, from the bucket or from what stands in
 * for it (catalog/catalog.h). */
#pragma once

#include "fs/node/node.h"

/* As store_list, with true sizes and within the query's range. `*known_at` is NEVER_KNOWN if the
 * bucket has just given the page, and otherwise when it was true. */
TASK_FN int source_list(struct node *dir, struct store_query query, struct store_page *page,
                        int64_t *known_at);
