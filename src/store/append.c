#include "store/append.h"

#include <errno.h>

#include "store/backend.h"

static TASK_FN int require_appends(struct store *store)
{
    return store->operations->learn(store) ?: capabilities_of(store).appends ? 0 : -EOPNOTSUPP;
}

bool store_can_append(struct store *store)
{
    store->operations->learn(store);
    return capabilities_of(store).appends;
}

bool store_has_appended(const struct store *store, const struct object *before,
                        const struct object *after)
{
    return capabilities_of(store).appends && object_same_version(before, after);
}

int store_appender_create(struct store *store, const struct store_target *target,
                          struct store_appender **appender)
{
    int result = store_check_name(store, target->name) ?: require_appends(store);

    return result ?: store->operations->appender_create(store, target, appender);
}

int store_appender_resume(struct store *store, const struct object *object,
                          struct store_appender **appender)
{
    return require_appends(store) ?: store->operations->appender_resume(store, object, appender);
}

int store_append(struct store_appender *appender, const struct store_body *body)
{
    return appender->operations->append(appender, body);
}

struct object *store_appender_object(const struct store_appender *appender)
{
    return appender->operations->object(appender);
}

int store_appender_finalize(struct store_appender *appender)
{
    return appender->operations->finalize(appender);
}

void store_appender_free(struct store_appender *appender)
{
    if (appender)
        appender->operations->free(appender);
}

int store_measure(struct store *store, const struct object *object, struct object **measured)
{
    int result =
        object->unfinalized ? store->operations->measure(store, object, measured) : -EOPNOTSUPP;

    if (result != -EOPNOTSUPP)
        return result;
    if (task_cancelled())
        return -ECANCELED;
    *measured = object_ref(object);
    return 0;
}
