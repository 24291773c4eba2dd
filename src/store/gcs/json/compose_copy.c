/* Objects that the server makes from other objects. */
#include <errno.h>

#include "store/gcs/json/creation.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

/* The server may work for half a minute before it reports on a copy. */
#define COPY_PATIENCE (2 * MINUTE)
#define MOST_COPY_RESTARTS 3

struct copy {
    struct creation creation; /* first, since it is the call's `arg` */
    char *token;              /* to go on with, or NULL */
};

static bool property_is_plain(const struct object *object, const char *key, const char *plain)
{
    const char *value = pairs_get(object->properties, key);

    return !value || !*value || g_ascii_strcasecmp(value, plain) == 0;
}

bool is_composable(const struct object *object)
{
    return object->has_crc32c && property_is_plain(object, "contentEncoding", "identity") &&
           property_is_plain(object, "storageClass", "STANDARD") &&
           property_is_plain(object, "eventBasedHold", "false") &&
           property_is_plain(object, "temporaryHold", "false");
}

int api_compose(struct api *api, const struct store_target *target,
                const struct object *const *sources, size_t count, bool consume,
                struct object **made)
{
    struct creation creation;
    g_autoptr(json_t) resource = creation_begin(&creation, api, target);
    g_autofree char *json = encode_compose(resource, api->service->prefix, sources, count, consume);

    if (!json)
        return -EINVAL;
    for (size_t i = 0; i < count; i++)
        fingerprint_append(&creation.content, fingerprint_of(sources[i]));

    GString *url = url_new(api, "");

    url_add_name(url, api, "o", target->name);
    url_param(g_string_append(url, "/compose"), "fields", OBJECT_FIELDS);

    struct call call = creation_call(&creation, api, "compose", target, url);

    call.body = json;
    call.if_missing = -ESTALE;
    return creation_end(&creation, &call, call_run(&call), made);
}

static void prepare_copy(struct call *call, struct http_request *request)
{
    request->idle_timeout = COPY_PATIENCE;
}

static int accept_copy(struct call *call, const struct http_request *request)
{
    struct copy *copy = call->arg;

    g_free(copy->token);
    return call_require_decoded(call,
                                decode_rewrite(request->reply, call->service->prefix, call->name,
                                               &copy->creation.made, &copy->token));
}

static struct call copy_call(struct copy *copy, struct api *api, const struct object *source,
                             const struct store_target *target)
{
    GString *url = url_new(api, "");

    url_add_name(url, api, "o", source->name);
    g_string_append_uri_escaped(g_string_append(url, "/rewriteTo/b/"), api->service->bucket, NULL,
                                FALSE);
    url_add_name(url, api, "o", target->name);
    url_param_number(url, target->from_history ? "sourceGeneration" : "ifSourceGenerationMatch",
                     generation_of(source));
    url_param(url, "rewriteToken", copy->token);
    url_param(url, "fields", REWRITE_FIELDS);

    struct call call = creation_call(&copy->creation, api, "copy to", target, url);

    call.prepare = prepare_copy;
    call.accept = accept_copy;
    call.if_missing = -ESTALE;
    return call;
}

int api_copy(struct api *api, const struct object *source, const struct store_target *target,
             struct object **made)
{
    struct copy copy = {0};
    g_autoptr(json_t) resource = creation_begin(&copy.creation, api, target);
    g_autofree char *json = encode_json(resource);
    bool in_doubt = false;

    if (!json)
        return -EINVAL;
    copy.creation.content = fingerprint_of(source);
    for (unsigned restarts = 0;;) {
        struct call call = copy_call(&copy, api, source, target);

        call.body = json;
        call.in_doubt = in_doubt;

        int result = call_run(&call);
        bool expired = result < 0 && call.failure.status == 410;

        in_doubt = call.in_doubt;
        if (result < 0)
            g_clear_pointer(&copy.token, g_free);
        if (!copy.token && (!expired || restarts++ == MOST_COPY_RESTARTS))
            return creation_end(&copy.creation, &call, result, made);
    }
}
