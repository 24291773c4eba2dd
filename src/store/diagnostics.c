#include "store/diagnostics.h"

#include "base/json.h"
#include "store/backend.h"
#include "store/call/call.h"
#include "store/gcs/json/url.h"

#define PERMISSION_TRIES 3

const char *store_kind(struct store *store)
{
    struct layout layout;

    if (layout_get(&store->layout, &layout) < 0 || !store->layout.known)
        return NULL;
    return layout.zonal ? "Rapid" : layout.has_folders ? "hierarchical" : "flat";
}

char *store_reach_data(struct store *store)
{
    return layout_peek(&store->layout).zonal ? rapid_reach(&store->rapid) : NULL;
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

int store_test_permissions(struct store *store, const char *const *permissions, char ***held)
{
    struct call call = {.api = &store->api,
                        .action = "test permissions on",
                        .name = "",
                        .method = "GET",
                        .url = g_string_append(url_new(&store->api, ""), "/iam/testPermissions"),
                        .accept = accept_permissions,
                        .arg = held,
                        .most_tries = PERMISSION_TRIES,
                        .quiet = true};

    for (; *permissions; permissions++)
        url_param(call.url, "permissions", *permissions);
    return call_run(&call);
}
