/* The calls that fetch metadata. They return as their namesakes in store.h do. */
#pragma once

#include "store/call/call.h"
#include "store/gcs/api/layout.h"

TASK_FN int api_stat(struct api *api, const char *name, struct object **object);
TASK_FN int api_list(struct api *api, const struct store_query *query, bool with_folders,
                     struct store_page *page);

/* Lists one entry. Logs no failure, but leaves the latest in `failure`, also when cancelled. */
TASK_FN int api_probe(struct api *api, struct call_failure *failure);

/* These two give up after a few tries. A bucket that may not be examined does not suit parts. */
TASK_FN int api_get_layout(struct api *api, struct layout *layout);
TASK_FN int api_suits_parts(struct api *api, bool *suits);
