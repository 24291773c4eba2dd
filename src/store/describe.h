/* Where a bucket and its objects are, as text in the forms that the service's own tools print. Each
 * gives NULL if it is not known, or a string to free with g_free. */
#pragma once

#include "store/store.h"

/* SCHEME://BUCKET/ and the object's whole name, which is not escaped. */
char *describe_uri(const struct store *store, const char *name);

/* The narrowest place that holds the bucket. Asks if that is not yet known. */
TASK_FN char *describe_location(struct store *store);

char *describe_version(const struct object *object);
char *describe_crc32c(const struct object *object);
char *describe_storage_class(const struct object *object);
