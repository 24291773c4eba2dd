/* The calls that fetch metadata, of objects and of the bucket. */
#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "store/call/retry.h"
#include "store/dirs.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

/* An entry with the most metadata allowed is twenty times the usual size. A page of those is asked
 * for again in pieces, so that its memory is what the caller reckoned with. */
#define ROOM_PER_ENTRY KIB
#define ROOM_PER_PAGE (256 * KIB)
/* For a page that cannot be made smaller. */
#define PAGE_REPLY_LIMIT (16 * MIB)
#define BUCKET_TRIES 3

const char *api_object_fields(const struct api *api)
{
    return api->is_rapid ? RAPID_OBJECT_FIELDS : OBJECT_FIELDS;
}

static TASK_FN int stat_once(struct api *api, const char *name, struct object **object)
{
    struct call call = {
        .service = api->service,
        .action = "stat",
        .name = name,
        .method = "GET",
        .url = url_new(api, ""),
        .accept = accept_object,
        .arg = object,
        .latency = &api->service->lookups,
        .if_missing = -ENOENT,
    };

    url_add_name(call.url, api, "o", name);
    url_param(call.url, "fields", api_object_fields(api));
    return call_run(&call);
}

/* Where the layout is not known, the first sign of a Rapid bucket is an object that lacks a field
 * which was not asked for. */
int api_stat(struct api *api, const char *name, struct object **object)
{
    bool as_rapid = api->is_rapid;
    int result = stat_once(api, name, object);

    if (result < 0 || as_rapid || !(*object)->unfinalized)
        return result;
    api->is_rapid = true;
    g_clear_pointer(object, object_unref);
    return stat_once(api, name, object);
}

struct page_request {
    const struct store_query *query;
    struct store_page *page;
    bool with_folders;
    unsigned entries; /* to ask for */
    size_t reply_bytes;
};

static int accept_page(struct call *call, const struct http_request *request)
{
    struct page_request *listing = call->arg;

    listing->reply_bytes = request->reply->len;
    return call_require_decoded(
        call, decode_page(request->reply, call->service->prefix, listing->query, listing->page));
}

static GString *listing_url(const struct api *api, const struct page_request *listing)
{
    const struct store_query *query = listing->query;
    GString *url = g_string_append(url_new(api, ""), "/o");

    url_param_name(url, api, "prefix", query->prefix);
    url_param_name(url, api, "startOffset", query->start);
    url_param_name(url, api, "endOffset", query->end);
    if (!query->recursive) {
        url_param(url, "delimiter", "/");
        url_param(url, "includeTrailingDelimiter", query->bare_dirs ? NULL : "true");
        url_param(url, "includeFoldersAsPrefixes", listing->with_folders ? "true" : NULL);
    }
    url_param_number(url, "maxResults", listing->entries);
    url_param(url, "prettyPrint", "false");
    url_param(url, "pageToken", query->token);
    url_param(url, "fields",
              api->is_rapid ? PAGE_FIELDS(RAPID_OBJECT_FIELDS) : PAGE_FIELDS(OBJECT_FIELDS));
    return url;
}

static unsigned entries_wanted(const struct store_query *query)
{
    return MIN(query->limit ?: STORE_FULL_PAGE, STORE_FULL_PAGE);
}

static bool is_probe(const struct store_query *query)
{
    return entries_wanted(query) <= STORE_PROBE_PAGE;
}

static size_t room_for(const struct store_query *query)
{
    return ROOM_PER_PAGE + entries_wanted(query) * ROOM_PER_ENTRY;
}

static struct call listing_call(struct api *api, struct page_request *listing)
{
    return (struct call){
        .service = api->service,
        .action = "list",
        .name = listing->query->prefix,
        .method = "GET",
        .url = listing_url(api, listing),
        .accept = accept_page,
        .arg = listing,
        .latency = is_probe(listing->query) ? &api->service->lookups : &api->service->listings,
        .reply_limit = listing->entries > 1 ? room_for(listing->query) : PAGE_REPLY_LIMIT,
        .shrinks = listing->entries > 1,
    };
}

/* Lets pages grow again once their entries are lighter. */
static void weigh_page(struct api *api, const struct page_request *listing)
{
    size_t entries = listing->page->objects->len + listing->page->dirs->len;

    if (api->heavy_entry == 0 || entries == 0 || is_probe(listing->query))
        return;
    api->heavy_entry = listing->reply_bytes / entries;
    if (api->heavy_entry <= ROOM_PER_ENTRY)
        api->heavy_entry = 0;
}

static TASK_FN int list_once(struct api *api, const struct store_query *query, bool with_folders,
                             struct store_page *page)
{
    struct page_request listing = {query, page, with_folders, entries_wanted(query)};
    size_t room = room_for(query);

    for (;;) {
        if (api->heavy_entry > 0)
            listing.entries = CLAMP(room / 2 / api->heavy_entry, 1, listing.entries);

        struct call call = listing_call(api, &listing);
        int result = call_run(&call);

        if (result == 0)
            weigh_page(api, &listing);
        if (result != -EMSGSIZE)
            return result;
        api->heavy_entry = 4 * room / listing.entries;
    }
}

static bool has_unfinalized(const struct store_page *page)
{
    for (unsigned i = 0; i < page->objects->len; i++)
        if (((const struct object *)page->objects->pdata[i])->unfinalized)
            return true;
    return false;
}

/* Asks again as api_stat does. */
int api_list(struct api *api, const struct store_query *query, bool with_folders,
             struct store_page *page)
{
    bool as_rapid = api->is_rapid;
    int result = list_once(api, query, with_folders, page);

    if (result < 0 || as_rapid || !has_unfinalized(page))
        return result;
    api->is_rapid = true;
    store_page_clear(page);
    return list_once(api, query, with_folders, page);
}

int api_probe(struct api *api, struct call_failure *failure)
{
    struct store_query query = {.prefix = "", .recursive = true, .limit = 1};
    struct store_page page = {0};
    struct page_request listing = {&query, &page, .entries = 1};
    struct call call = listing_call(api, &listing);

    call.quiet = true;

    int result = call_run(&call);

    *failure = call.failure;
    store_page_clear(&page);
    return result;
}

static int accept_layout(struct call *call, const struct http_request *request)
{
    return call_require_decoded(call, decode_layout(request->reply, call->arg));
}

int api_get_layout(struct api *api, struct layout *layout)
{
    struct call call = {
        .service = api->service,
        .action = "layout",
        .name = "",
        .method = "GET",
        .url = g_string_append(url_new(api, ""), "/storageLayout"),
        .accept = accept_layout,
        .arg = layout,
        .latency = &api->service->lookups,
        .most_tries = BUCKET_TRIES,
        .quiet = true,
    };

    /* The caller's permission may cover nothing but the prefix. */
    url_param(call.url, "prefix", *api->service->prefix ? api->service->prefix : NULL);
    url_param(call.url, "fields", LAYOUT_FIELDS);

    int result = call_run(&call);

    api->is_rapid |= result == 0 && layout->zonal;
    if (result < 0 && result != -ECANCELED)
        log_info("cannot learn the layout of bucket %s, so taking it as flat: %s",
                 api->service->bucket, call.failure.cause);
    return result;
}

static int accept_bucket(struct call *call, const struct http_request *request)
{
    return call_require_decoded(call, decode_bucket(request->reply, call->arg));
}

int api_suits_parts(struct api *api, bool *suits)
{
    struct call call = {
        .service = api->service,
        .action = "examine",
        .name = "",
        .method = "GET",
        .url = url_new(api, ""),
        .accept = accept_bucket,
        .arg = suits,
        .latency = &api->service->lookups,
        .most_tries = BUCKET_TRIES,
        .quiet = true,
    };

    url_param(call.url, "fields", BUCKET_FIELDS);

    int result = call_run(&call);

    if (result == 0 || result == -ECANCELED)
        return result;
    *suits = false;
    if (result == -EACCES)
        return result;
    log_info("cannot examine bucket %s, so not uploading in parallel parts: %s",
             api->service->bucket, call.failure.cause);

    bool refused =
        call.failure.source == FAILURE_STATUS && !retry_is_transient_status(call.failure.status);

    return refused ? 0 : result;
}

static int accept_permissions(struct call *call, const struct http_request *request)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);
    g_autoptr(GStrvBuilder) held = g_strv_builder_new();
    const json_t *list = json_object_get(reply, "permissions");

    if (!json_is_object(reply))
        return call_require_decoded(call, false);
    for (size_t i = 0; i < json_array_size(list); i++)
        g_strv_builder_add(held, json_string_value(json_array_get(list, i)) ?: "");
    *(char ***)call->arg = g_strv_builder_end(held);
    return 0;
}

int api_test_permissions(struct api *api, const char *const *permissions, char ***held)
{
    struct call call = {.service = api->service,
                        .action = "test permissions on",
                        .name = "",
                        .method = "GET",
                        .url = g_string_append(url_new(api, ""), "/iam/testPermissions"),
                        .accept = accept_permissions,
                        .arg = held,
                        .most_tries = BUCKET_TRIES,
                        .quiet = true};

    for (; *permissions; permissions++)
        url_param(call.url, "permissions", *permissions);
    return call_run(&call);
}
