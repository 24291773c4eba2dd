/* Fetches object data. */
#pragma once

#include "store/gcs/api/api.h"

/* As store_read. */
TASK_FN int api_read(struct api *api, const struct store_range *range);
