#include "store/store.h"

#include "base/error.h"
#include "store/change.h"
#include "store/dirs.h"
#include "store/grpc/folders.h"
#include "store/json/explain.h"
#include "store/json/objects.h"
#include "store/json/read.h"
#include "store/meter.h"
#include "store/state.h"

/* A mount starts without the layout rather than wait longer for it. */
#define LAYOUT_PATIENCE (2 * SECOND)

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

struct probe {
    struct api *api;
    struct call_failure failure;
    struct waitq done;
};

static TASK_FN int run_probe(void *arg)
{
    struct probe *probe = arg;
    int result = api_probe(probe->api, &probe->failure);

    waitq_wake_all(&probe->done);
    return result;
}

bool store_verify(struct store *store, int64_t patience, GError **error)
{
    struct probe probe = {.api = &store->api};
    struct task_group group = {0};

    layout_prefetch(&store->layout);
    task_group_spawn(&group, run_probe, &probe);

    int waited = waitq_wait(&probe.done, patience);

    task_group_cancel(&group);

    int result = task_group_join(&group);

    if (result == 0) {
        layout_await(&store->layout, LAYOUT_PATIENCE);
        return true;
    }
    if (waited == -ECANCELED)
        return fail_with(error, ECANCELED, "interrupted while waiting for the bucket");
    if (result == -ECANCELED)
        result = -ETIMEDOUT;

    g_autofree char *line = explain_failure(&store->api, result, &probe.failure);

    return fail_with(error, -result, "%s", line);
}

size_t store_name_max(const struct store *store)
{
    return STORE_NAME_MAX - MIN(strlen(store->api.prefix), STORE_NAME_MAX);
}

static bool can_begin_a_name(const struct store *store, const char *text)
{
    return strlen(text) <= store_name_max(store) && !strpbrk(text, "\r\n") &&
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
    if (strlen(name) > store_name_max(store))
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
    g_autofree char *token = NULL;

    do {
        struct store_query query = {
            .prefix = prefix, .recursive = true, .limit = 1, .token = token};
        struct store_page page;
        int result = store_list(store, &query, &page);

        if (result < 0)
            return result;
        *first = page.objects->len > 0 ? object_ref(page.objects->pdata[0]) : NULL;
        g_free(token);
        token = g_steal_pointer(&page.token);
        store_page_clear(&page);
    } while (!*first && token);
    return *first ? 0 : -ENOENT;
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

    range = meter_download(&meter, range);
    size_t length = 0;

    for (size_t i = 0; i < range->count; i++)
        length += range->iov[i].iov_len;
    if (await_rate(&store->downloads, (double)length) < 0)
        return -ECANCELED;
    if (layout_peek(&store->layout).zonal)
        return meter_download_end(&meter, rapid_read(&store->rapid, range));
    return meter_download_end(&meter, api_read(&store->api, range));
}
