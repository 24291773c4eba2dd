/* Noncurrent and soft-deleted generations. */
#include <errno.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

#define ROOM_PER_ENTRY (2 * KIB)
#define ROOM_PER_PAGE (256 * KIB)
#define BUCKET_TRIES 3

struct history_request {
    const struct store_query *query;
    struct history_page *page;
};

static int accept_history(struct call *call, const struct http_request *request)
{
    const struct history_request *asked = call->arg;
    bool decoded = decode_history(request->reply, call->service->prefix, asked->query, asked->page);

    asked->page->server_time = timestamp_parse_http(http_reply_header(request, "date"));
    return call_require_decoded(call, decoded);
}

static GString *history_url(struct api *api, const struct store_query *query, bool soft_deleted,
                            unsigned entries)
{
    GString *url = g_string_append(url_new(api, ""), "/o");
    g_autofree char *fields = g_strdup_printf(PAGE_FIELDS("%s%s"), api_object_fields(api),
                                              soft_deleted ? SOFT_DELETED_FIELDS : VERSION_FIELDS);

    url_param_name(url, api, "prefix", query->prefix);
    url_param_name(url, api, "startOffset", query->start);
    url_param(url, "delimiter", query->recursive ? NULL : "/");
    if (soft_deleted || !capabilities_of(&api->store).has_folders)
        url_param(url, soft_deleted ? "softDeleted" : "versions", "true");
    url_param_number(url, "maxResults", entries);
    url_param(url, "prettyPrint", "false");
    url_param(url, "pageToken", query->token);
    url_param(url, "fields", fields);
    return url;
}

int api_list_versions(struct store *store, const struct store_query *query, bool soft_deleted,
                      struct history_page *page)
{
    struct history_request asked = {query, page};
    unsigned wanted = MIN(query->limit ?: STORE_FULL_PAGE, STORE_FULL_PAGE);
    int result = -EMSGSIZE;

    for (unsigned entries = wanted; result == -EMSGSIZE; entries = MAX(entries / 4, 1)) {
        struct call call = {.service = &store->service,
                            .action = "list",
                            .name = query->prefix,
                            .method = "GET",
                            .url = history_url(api_of(store), query, soft_deleted, entries),
                            .accept = accept_history,
                            .arg = &asked,
                            .latency = &store->service.listings,
                            .reply_limit = ROOM_PER_PAGE + wanted * ROOM_PER_ENTRY,
                            .shrinks = entries > 1,
                            .quiet = soft_deleted};

        result = call_run(&call);
        /* That is how a bucket says that it has no soft deletion. */
        if (result == -EIO && soft_deleted && call.failure.status == 400) {
            *page = history_page_new();
            result = 0;
        }
    }
    return result;
}

/* The new generation has no write id, so after a lost reply it is known by its content. */
static TASK_FN int undelete(struct api *api, const struct past_version *version,
                            const struct object *replaces, struct object **made)
{
    struct call call = {.service = api->service,
                        .action = "restore",
                        .name = version->object->name,
                        .method = "POST",
                        .url = url_new(api, ""),
                        .body = "{}",
                        .accept = accept_object,
                        .arg = made,
                        .changes = true};
    AUTO(object) live = NULL;

    url_add_name(call.url, api, "o", call.name);
    url_param(g_string_append(call.url, "/restore"), "generation", version->id);
    url_param(call.url, "restoreToken", version->restore_token);
    url_require_generation(call.url, replaces);
    url_param(call.url, "fields", OBJECT_FIELDS);

    int result = call_run(&call);

    if (result != -ESTALE || !call.in_doubt || api_stat(api, call.name, &live) < 0 ||
        !object_same_content(live, version->object))
        return result;
    *made = g_steal_pointer(&live);
    return 0;
}

int api_restore(struct store *store, const struct past_version *version,
                const struct object *replaces, struct object **made)
{
    const struct object *old = version->object;
    struct store_target target = {old->name, replaces, old, old->metadata, .from_history = true};

    return version->soft_deleted ? undelete(api_of(store), version, replaces, made)
                                 : api_copy(api_of(store), old, &target, made);
}

static int accept_versioning(struct call *call, const struct http_request *request)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);

    *(bool *)call->arg =
        json_is_true(json_object_get(json_object_get(reply, "versioning"), "enabled"));
    return call_require_decoded(call, json_is_object(reply));
}

enum versioning api_versioning(struct store *store)
{
    bool is_on = false;
    struct call call = {.service = &store->service,
                        .action = "examine",
                        .name = "",
                        .method = "GET",
                        .url = url_new(api_of(store), ""),
                        .accept = accept_versioning,
                        .arg = &is_on,
                        .most_tries = BUCKET_TRIES,
                        .quiet = true};

    url_param(call.url, "fields", "versioning");
    if (call_run(&call) < 0)
        return VERSIONING_UNKNOWN;
    return is_on ? VERSIONING_ON : VERSIONING_OFF;
}
