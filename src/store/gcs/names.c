/* The names that Cloud Storage allows. */
#include <errno.h>

#include "store/gcs/state.h"

#define OBJECT_NAME_MAX 1024
#define FOLDER_NAME_MAX 512
#define FOLDER_LEVELS_MAX 50

static size_t name_max(const struct store *store)
{
    return OBJECT_NAME_MAX - MIN(strlen(store->service.prefix), OBJECT_NAME_MAX);
}

bool gcs_can_begin_name(const struct store *store, const char *text)
{
    return strlen(text) <= name_max(store) && !strpbrk(text, "\r\n") &&
           g_utf8_validate(text, -1, NULL);
}

int gcs_check_name(const struct store *store, const char *name)
{
    bool reserved = !*name || g_str_equal(name, ".") || g_str_equal(name, "..") ||
                    g_str_has_prefix(name, ".well-known/acme-challenge/");

    if (strlen(name) > name_max(store))
        return -ENAMETOOLONG;
    return gcs_can_begin_name(store, name) && (*store->service.prefix || !reserved) ? 0 : -EINVAL;
}

bool gcs_folder_fits(const struct store *store, const char *name)
{
    g_autofree char *whole = g_strconcat(store->service.prefix, name, NULL);
    unsigned levels = 0;

    for (const char *at = whole; *at; at++)
        levels += *at == '/';
    return strlen(whole) <= FOLDER_NAME_MAX && levels <= FOLDER_LEVELS_MAX;
}
