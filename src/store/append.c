#include "store/append.h"

#include <errno.h>

#include "store/backend.h"

static TASK_FN int require_appends(struct store *store)
{
    return layout_refresh(&store->layout) ?: store->layout.layout.zonal ? 0 : -EOPNOTSUPP;
}

bool store_can_append(struct store *store)
{
    layout_refresh(&store->layout);
    return store->layout.layout.zonal;
}

int store_appender_create(struct store *store, const struct store_target *target,
                          struct store_appender **appender)
{
    return store_check_name(store, target->name)
               ?: require_appends(store) ?: rapid_create(&store->rapid, target, appender);
}

int store_appender_resume(struct store *store, const struct object *object,
                          struct store_appender **appender)
{
    return require_appends(store) ?: rapid_resume(&store->rapid, object, appender);
}

int store_measure(struct store *store, const struct object *object, struct object **measured)
{
    if (object->unfinalized && rapid_detect(&store->rapid, &store->layout))
        return rapid_measure(&store->rapid, object, measured);
    if (task_cancelled())
        return -ECANCELED;
    *measured = object_ref(object);
    return 0;
}
