/* Tells a user why a bucket cannot be mounted. */
#pragma once

#include "store/gcs/json/json.h"

/* One line that names the cause and what to do. `result` is that of api_probe, or -ETIMEDOUT if
 * it was still trying. Free it with g_free. */
char *explain_failure(const struct api *api, int result, const struct call_failure *failure);
