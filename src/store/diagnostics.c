#include "store/diagnostics.h"

#include <errno.h>

#include "store/backend.h"

const char *store_kind(struct store *store)
{
    return store->operations->kind(store);
}

char *store_reach_data(struct store *store)
{
    return store->operations->reach_data ? store->operations->reach_data(store) : NULL;
}

int store_test_permissions(struct store *store, const char *const *permissions, char ***held)
{
    return store->operations->test_permissions
               ? store->operations->test_permissions(store, permissions, held)
               : -EOPNOTSUPP;
}

enum write_path store_write_path(struct store *store)
{
    bool suits = false;

    if (!store_may(store, STORE_CREATE, "trial"))
        return WRITE_DENIED;
    if (store_can_append(store))
        return WRITE_APPENDS;
    if (!capabilities_of(store).concats)
        return WRITE_MULTIPART;
    if (!store_can_scratch(store))
        return WRITE_STREAM_UNDELETABLE;
    if (parts_ask_bucket(store, &suits) < 0)
        return WRITE_PARTS_UNCONFIRMED;
    return suits ? WRITE_PARTS : WRITE_STREAM_UNSUITABLE;
}
