#include "store/describe.h"

#include "store/backend.h"
#include "store/gcs/json/encode.h"

char *describe_uri(const struct store *store, const char *name)
{
    return g_strconcat("gs://", store->api.bucket, "/", store->api.prefix, name, NULL);
}

char *describe_location(struct store *store)
{
    const char *location = store->layout.layout.location;

    return layout_refresh(&store->layout) == 0 && *location ? g_strdup(location) : NULL;
}

char *describe_generation(const struct object *object)
{
    return g_strdup_printf("%" G_GINT64_FORMAT, object->generation);
}

char *describe_crc32c(const struct object *object)
{
    return object->has_crc32c ? encode_crc32c(object->crc32c) : NULL;
}

char *describe_storage_class(const struct object *object)
{
    return g_strdup(pairs_get(object->properties, "storageClass"));
}
