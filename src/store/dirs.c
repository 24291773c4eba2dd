#include "store/dirs.h"

#include <errno.h>

#include "store/backend.h"
#include "store/gcs/grpc/folders.h"

#define FOLDER_NAME_MAX 512
#define FOLDER_LEVELS_MAX 50

bool store_has_folders(struct store *store)
{
    return layout_peek(&store->layout).has_folders;
}

int store_check_dir_name(struct store *store, const char *name)
{
    g_autofree char *whole = g_strconcat(store->api.prefix, name, NULL);
    unsigned levels = 0;

    for (const char *at = whole; *at; at++)
        levels += *at == '/';
    if (store_has_folders(store) && (strlen(whole) > FOLDER_NAME_MAX || levels > FOLDER_LEVELS_MAX))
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
    int result = store_check_name(store, name) ?: layout_refresh(&store->layout);

    if (result < 0)
        return result;
    if (!store_has_folders(store))
        return make_marker(store, name, metadata, marker);
    *marker = NULL;
    result = folder_create(store, name);
    if (result < 0 || !needs_metadata)
        return result;
    result = make_marker(store, name, metadata, marker);
    if (result < 0)
        folder_delete(store, name);
    return result;
}

/* Undoes a removal that turned out to be premature, as far as that can be done. */
static TASK_FN void restore(struct store *store, const char *name, const struct object *marker)
{
    AUTO(object) made = NULL;

    if (marker)
        make_marker(store, name, marker->metadata, &made);
    else
        folder_create(store, name);
}

int store_remove_dir(struct store *store, const char *name, const struct object *marker)
{
    int result = marker ? store_delete(store, marker) : layout_refresh(&store->layout);

    if (result < 0 || !store_has_folders(store))
        return result;
    result = folder_delete(store, name);
    if (result < 0 && marker)
        restore(store, name, marker);
    return result == -ENOENT ? 0 : result;
}

int store_rename_dir(struct store *store, const char *from, const char *to,
                     const struct object *marker)
{
    int result = store_check_name(store, to) ?: layout_refresh(&store->layout);

    if (result < 0 || !store_has_folders(store))
        return result ?: -EOPNOTSUPP;
    result = marker ? -EEXIST : folder_rename(store, from, to);
    if (result != -EEXIST)
        return result;
    result = store_remove_dir(store, to, marker);
    if (result < 0)
        return result;
    result = folder_rename(store, from, to);
    if (result < 0 && result != -EEXIST)
        restore(store, to, marker);
    return result == -EEXIST ? -ENOTEMPTY : result;
}
