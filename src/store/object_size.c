#include "store/object_size.h"

struct object *object_at_size(const struct object *object, uint64_t size)
{
    struct object model = *object;

    if (size == object->size)
        return object_ref(object);
    model.size = size;
    model.unfinalized = true;
    model.has_crc32c = false;
    return object_new(&model);
}

struct object *object_at_least(const struct object *object, uint64_t size)
{
    return object_at_size(object, object->unfinalized ? MAX(object->size, size) : object->size);
}

struct object *object_keeping_size(const struct object *reply, const struct object *known)
{
    return object_at_size(reply, known->unfinalized ? known->size : reply->size);
}
