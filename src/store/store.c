#include "store/store.h"

#include "base/iov.h"
#include "store/backend.h"
#include "store/call/meter.h"
#include "store/change.h"
#include "store/dirs.h"
#include "store/gcs/grpc/folders.h"
#include "store/gcs/json/objects.h"
#include "store/gcs/json/read.h"
#include "store/scan.h"

#define OBJECT_NAME_MAX 1024

static TASK_FN int fetch_layout(void *api, struct layout *layout)
{
    return api_get_layout(api, layout);
}

struct store *store_new(const struct store_config *config, struct http_client *http,
                        struct auth *auth)
{
    struct store *store = g_new0(struct store, 1);

    api_init(&store->api, config, http, auth);
    rapid_init(&store->rapid, &store->api, config);
    store->layout = (struct layout_cache){.fetch = fetch_layout, .arg = &store->api};
    store->layout.known = config->assume_flat;
    store->downloads.per_second = config->bytes_per_second;
    store->managed_folders = config->managed_folders;
    store->move_by_copy = config->move_by_copy;
    store->composing.turn.available = 1;
    return store;
}

void store_free(struct store *store)
{
    layout_cache_clear(&store->layout);
    rapid_clear(&store->rapid);
    api_clear(&store->api);
    g_free(store);
}

static size_t name_max(const struct store *store)
{
    return OBJECT_NAME_MAX - MIN(strlen(store->api.prefix), OBJECT_NAME_MAX);
}

static bool can_begin_a_name(const struct store *store, const char *text)
{
    return strlen(text) <= name_max(store) && !strpbrk(text, "\r\n") &&
           g_utf8_validate(text, -1, NULL);
}

static bool can_be_a_name(const struct store *store, const char *name)
{
    bool reserved = !*name || g_str_equal(name, ".") || g_str_equal(name, "..") ||
                    g_str_has_prefix(name, ".well-known/acme-challenge/");

    return can_begin_a_name(store, name) && (*store->api.prefix || !reserved);
}

int store_check_name(const struct store *store, const char *name)
{
    if (strlen(name) > name_max(store))
        return -ENAMETOOLONG;
    return can_be_a_name(store, name) ? 0 : -EINVAL;
}

int store_stat(struct store *store, const char *name, struct object **object)
{
    if (!can_be_a_name(store, name))
        return -ENOENT;
    if (!layout_peek(&store->layout).zonal) {
        int result = api_stat(&store->api, name, object);

        if (result < 0 || !(*object)->unfinalized || !rapid_detect(&store->rapid, &store->layout))
            return result;
        g_clear_pointer(object, object_unref);
    }
    return rapid_stat(&store->rapid, name, object);
}

int store_list(struct store *store, const struct store_query *query, struct store_page *page)
{
    if (can_begin_a_name(store, query->prefix))
        return api_list(&store->api, query, store_has_folders(store) || store->managed_folders,
                        page);
    *page = (struct store_page){.objects = g_ptr_array_new(), .dirs = g_ptr_array_new()};
    return 0;
}

void store_page_clear(struct store_page *page)
{
    g_clear_pointer(&page->objects, g_ptr_array_unref);
    g_clear_pointer(&page->dirs, g_ptr_array_unref);
    g_clear_pointer(&page->token, g_free);
}

/* Only the last page can prove that there is nothing: any other may just be empty. */
static TASK_FN int find_first(struct store *store, const char *prefix, struct object **first)
{
    SCAN(scan, store, .prefix = prefix, .recursive = true, .limit = 1);

    while (scan_next(&scan)) {
        if (scan.page.objects->len > 0) {
            *first = object_ref(scan.page.objects->pdata[0]);
            return 0;
        }
    }
    return scan.result ?: -ENOENT;
}

struct folder_probe {
    struct store *store;
    const char *name;
};

static TASK_FN int probe_folder(void *arg)
{
    struct folder_probe *probe = arg;

    return folder_get(probe->store, probe->name);
}

/* The marker, if there is one, holds the folder's mode and owner. */
static TASK_FN int find_folder(struct store *store, const char *dir, struct object **marker)
{
    struct folder_probe probe = {store, dir};
    struct task_group side = {0};

    *marker = NULL;
    task_group_spawn(&side, probe_folder, &probe);

    int has_marker = api_stat(&store->api, dir, marker);
    int has_folder = task_group_join(&side);

    return has_marker == -ENOENT ? has_folder : has_marker;
}

int store_find_dir(struct store *store, const char *dir, struct object **marker)
{
    if (store_has_folders(store))
        return can_be_a_name(store, dir) ? find_folder(store, dir, marker) : -ENOENT;

    AUTO(object) first = NULL;
    int result = find_first(store, dir, &first);

    /* A marker sorts before everything under it. */
    if (result == 0)
        *marker = g_str_equal(first->name, dir) ? object_ref(first) : NULL;
    return result;
}

int store_read(struct store *store, const struct store_range *range)
{
    struct download_meter meter;

    if (await_rate(&store->downloads, (double)iov_length(range->iov, range->count)) < 0)
        return -ECANCELED;
    range = meter_download(&meter, range);
    if (!layout_peek(&store->layout).zonal)
        return meter_download_end(&meter, api_read(&store->api, range));

    /* A reply that waited for memory would hold up the other ranges on its stream. */
    int result = range->await_memory ? range->await_memory(range->arg) : 0;

    return meter_download_end(&meter, result ?: rapid_read(&store->rapid, range));
}
