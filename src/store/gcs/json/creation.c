#include "store/gcs/json/creation.h"

#include <errno.h>

#include "base/log.h"
#include "store/content_type.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

json_t *creation_begin(struct creation *creation, const struct api *api,
                       const struct store_target *target)
{
    const char *type = target->like ? NULL : content_type_of(target->name);

    *creation = (struct creation){.write_id = random_id_new(), .content.has_crc32c = true};
    return encode_resource(target, api->service->prefix, type, creation->write_id.text);
}

static int accept_made(struct call *call, const struct http_request *request)
{
    struct creation *creation = call->arg;

    return take_object(call, request, &creation->made);
}

struct call creation_call(struct creation *creation, struct api *api, const char *action,
                          const struct store_target *target, GString *url)
{
    url_require(url, target->replaces);
    return (struct call){
        .service = api->service,
        .action = action,
        .name = target->name,
        .method = "POST",
        .url = url,
        .accept = accept_made,
        .arg = creation,
        .if_missing = target->replaces ? -ESTALE : 0,
        .changes = true,
    };
}

/* The id alone is no proof: other tools carry metadata over when they rewrite an object. */
static TASK_FN int look_for_ours(struct creation *creation, const struct call *call, int failure)
{
    AUTO(object) found = NULL;
    int result = api_stat(api_of_service(call->service), call->name, &found);

    if (result < 0)
        return result == -ENOENT ? failure : result;
    if (g_strcmp0(write_id_of(found), creation->write_id.text) != 0 ||
        !fingerprint_matches(creation->content, found))
        return failure;
    creation->made = object_ref(found);
    return 0;
}

int creation_end(struct creation *creation, const struct call *call, int result,
                 struct object **made)
{
    if (result < 0 && result != -ECANCELED && call->in_doubt)
        result = look_for_ours(creation, call, result);
    if (result < 0)
        return result;

    AUTO(object) object = g_steal_pointer(&creation->made);

    if (!fingerprint_matches(creation->content, object)) {
        log_about(SEVERITY_ERROR, call->service, call->action, call->name,
                  "the new object has the wrong size or checksum");
        return -EIO;
    }
    *made = object_ref(object);
    return 0;
}
