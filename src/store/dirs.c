#include "store/dirs.h"

#include <errno.h>

#include "store/backend.h"

bool store_has_folders(struct store *store)
{
    store->operations->learn_in_background(store);
    return capabilities_of(store).has_folders;
}

int store_check_dir_name(struct store *store, const char *name)
{
    if (store_has_folders(store) && !store->operations->folders->fits(store, name))
        return -ENAMETOOLONG;
    return store_check_name(store, name);
}

static TASK_FN int make_marker(struct store *store, const char *name, pairs metadata,
                               struct object **marker)
{
    struct store_target target = {.name = name, .metadata = metadata};

    return store_upload(store, &target, &(struct store_body){0}, marker);
}

int store_make_dir(struct store *store, const char *name, pairs metadata, bool needs_metadata,
                   struct object **marker)
{
    int result = store_check_name(store, name) ?: store->operations->learn(store);

    if (result < 0)
        return result;
    if (!store_has_folders(store))
        return make_marker(store, name, metadata, marker);
    *marker = NULL;
    result = store->operations->folders->create(store, name);
    if (result < 0 || !needs_metadata)
        return result;
    result = make_marker(store, name, metadata, marker);
    if (result < 0)
        store->operations->folders->remove(store, name);
    return result;
}

/* Undoes a removal that turned out to be premature, as far as that can be done. */
static TASK_FN void restore(struct store *store, const char *name, const struct object *marker)
{
    AUTO(object) made = NULL;

    if (marker)
        make_marker(store, name, marker->metadata, &made);
    else
        store->operations->folders->create(store, name);
}

int store_remove_dir(struct store *store, const char *name, const struct object *marker)
{
    int result = marker ? store_delete(store, marker) : store->operations->learn(store);

    if (result < 0 || !store_has_folders(store))
        return result;
    result = store->operations->folders->remove(store, name);
    if (result < 0 && marker)
        restore(store, name, marker);
    return result == -ENOENT ? 0 : result;
}

int store_rename_dir(struct store *store, const char *from, const char *to,
                     const struct object *marker)
{
    int result = store_check_name(store, to) ?: store->operations->learn(store);

    if (result < 0 || !store_has_folders(store))
        return result ?: -EOPNOTSUPP;
    result = marker ? -EEXIST : store->operations->folders->rename(store, from, to);
    if (result != -EEXIST)
        return result;
    result = store_remove_dir(store, to, marker);
    if (result < 0)
        return result;
    result = store->operations->folders->rename(store, from, to);
    if (result < 0 && result != -EEXIST)
        restore(store, to, marker);
    return result == -EEXIST ? -ENOTEMPTY : result;
}
