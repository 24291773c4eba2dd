/* Private to store/: counts calls and downloads under the names that gcsfuse gives them. */
#pragma once

#include "base/metrics.h"
#include "store/store.h"

/* Counts a call that has just ended. `action` is its name in the log. */
void meter_call(const char *action, int64_t began);

struct download_meter {
    const struct store_range *original;
    struct store_range range;
    size_t counted;
};

/* Returns a range to read instead of `range`, which counts bytes as they arrive. */
const struct store_range *meter_download(struct download_meter *meter,
                                         const struct store_range *range);
/* Returns `result`. */
int meter_download_end(struct download_meter *meter, int result);
