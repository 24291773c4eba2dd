#include "store/store.h"

#include <errno.h>

#include "store/backend.h"
#include "store/dirs.h"
#include "store/scan.h"

void store_init(struct store *store, const struct store_operations *operations,
                const struct dialect *dialect, const struct store_config *config,
                struct http_client *http)
{
    *store = (struct store){
        .operations = operations,
        .service = {.dialect = dialect,
                    .http = http,
                    .bucket = g_strdup(config->bucket),
                    .prefix = g_strdup(config->prefix),
                    .retry = config->retry,
                    .requests.per_second = config->requests_per_second},
        .downloads.per_second = config->bytes_per_second,
        .move_by_copy = config->move_by_copy,
        .parts.turn.available = 1,
    };
    store->service.retry.upload_silence = config->retry.upload_silence ?: HTTP_DEFAULT_IDLE_TIMEOUT;
}

void store_free(struct store *store)
{
    scratch_lease_clear(&store->scratch);
    parts_verdict_clear(&store->parts);
    rights_clear(&store->rights);
    store->operations->clear(store);
    g_free(store->service.bucket);
    g_free(store->service.prefix);
    g_free(store);
}

struct store_place store_place(const struct store *store)
{
    return (struct store_place){store->operations->endpoint(store), store->service.bucket,
                                store->service.prefix};
}

bool store_verify(struct store *store, int64_t patience, GError **error)
{
    rights_begin_survey(store);
    if (!store->operations->verify(store, patience, error))
        return false;
    rights_await_survey(store);
    return true;
}

int store_check_name(const struct store *store, const char *name)
{
    return store->operations->check_name(store, name);
}

int store_stat(struct store *store, const char *name, struct object **object)
{
    if (store_check_name(store, name) < 0)
        return -ENOENT;
    return (store->shows_past ? past_stat : store->operations->stat)(store, name, object);
}

int store_list(struct store *store, const struct store_query *query, struct store_page *page)
{
    if (store->operations->can_begin_name(store, query->prefix))
        return (store->shows_past ? past_list : store->operations->list)(store, query, page);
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

int store_find_dir(struct store *store, const char *dir, struct object **marker)
{
    if (store_has_folders(store))
        return store_check_name(store, dir) < 0
                   ? -ENOENT
                   : store->operations->folders->find(store, dir, marker);

    AUTO(object) first = NULL;
    int result = find_first(store, dir, &first);

    /* A marker sorts before everything under it. */
    if (result == 0)
        *marker = g_str_equal(first->name, dir) ? object_ref(first) : NULL;
    return result;
}

bool store_lists_bare_names(const struct store *store)
{
    return capabilities_of(store).lists_bare_names;
}
