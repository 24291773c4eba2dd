/* In Cloud Storage an object's version is its generation, and that of its metadata is its
 * metageneration. */
#pragma once

#include "store/object.h"

static inline int64_t generation_of(const struct object *object)
{
    return version_to_number(object->version);
}

static inline int64_t metageneration_of(const struct object *object)
{
    return version_to_number(object->metadata_version);
}
