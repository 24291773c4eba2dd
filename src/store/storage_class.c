#include "store/storage_class.h"

/* Of Cloud Storage, and of S3. */
static const char *const with_a_fee[] = {
    "NEARLINE",   "COLDLINE", "ARCHIVE",      "STANDARD_IA", "ONEZONE_IA",
    "GLACIER_IR", "GLACIER",  "DEEP_ARCHIVE", NULL,
};

bool storage_class_has_retrieval_fee(const struct object *object)
{
    const char *class = pairs_get(object->properties, "storageClass");

    return class && g_strv_contains(with_a_fee, class);
}
