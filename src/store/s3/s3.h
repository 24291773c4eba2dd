/* The back end for stores that speak the S3 API. A version is a digest of the ETag, which the
 * property "etag" holds. */
#pragma once

#include "auth/auth.h"
#include "store/store.h"

/* Begins what store_place gives as the endpoint, so that no bucket is taken for Google's. */
#define S3_ENDPOINT_MARK "s3:"

enum s3_addressing {
    S3_ADDRESSING_AUTO, /* virtual hosts at Amazon, and paths elsewhere */
    S3_ADDRESSING_PATH,
    S3_ADDRESSING_VIRTUAL
};

struct s3_config {
    const char *region; /* NULL for that of the credentials, or else us-east-1 */
    enum s3_addressing addressing;
    size_t part_size; /* of every part but the last; 0 to let them grow */
    unsigned parts_at_once;
};

/* Sends nothing. `auth` must be `for_s3`. */
struct store *s3_store_new(const struct store_config *config, const struct s3_config *s3_config,
                           struct http_client *http, struct auth *auth);
