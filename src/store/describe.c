#include "store/describe.h"

#include "store/backend.h"
#include "store/fingerprint.h"

char *describe_uri(const struct store *store, const char *name)
{
    const struct service *service = &store->service;

    return g_strconcat(service->dialect->scheme, "://", service->bucket, "/", service->prefix, name,
                       NULL);
}

char *describe_location(struct store *store)
{
    return store->operations->location(store);
}

char *describe_version(const struct object *object)
{
    return g_strdup(pairs_get(object->properties, "etag"))
               ?: g_strdup_printf("%" G_GINT64_FORMAT, version_to_number(object->version));
}

char *describe_crc32c(const struct object *object)
{
    return object->has_crc32c ? encode_crc32c(object->crc32c) : NULL;
}

char *describe_storage_class(const struct object *object)
{
    return g_strdup(pairs_get(object->properties, "storageClass"));
}
