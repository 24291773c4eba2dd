#include "store/diagnostics.h"

#include "store/backend.h"

const char *store_kind(struct store *store)
{
    return store->operations->kind(store);
}

char *store_reach_data(struct store *store)
{
    return store->operations->reach_data(store);
}

int store_test_permissions(struct store *store, const char *const *permissions, char ***held)
{
    return store->operations->test_permissions(store, permissions, held);
}
