/* Changes to an object that exists: of its name, of its metadata, or its deletion. */
#include <errno.h>

#include "store/fingerprint.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/encode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

/* With a `reply`, the object that comes back is put there. */
static struct call object_call(struct api *api, const char *action, const char *method,
                               const struct object *object, struct object **reply)
{
    GString *url = url_new(api, "");

    url_add_name(url, api, "o", object->name);
    return (struct call){
        .service = api->service,
        .action = action,
        .name = object->name,
        .method = method,
        .url = url,
        .accept = reply ? accept_object : NULL,
        .arg = reply,
        .if_missing = -ESTALE,
        .changes = true,
    };
}

/* As api_stat, but `object` is NULL if there is none. */
static TASK_FN int look_up(struct api *api, const char *name, struct object **object)
{
    int result = api_stat(api, name, object);

    return result == -ENOENT ? 0 : result;
}

static bool is_copy_of(const struct object *source, const struct object *object)
{
    return object && fingerprint_matches(fingerprint_of(source), object) &&
           g_strcmp0(write_id_of(source), write_id_of(object)) == 0;
}

struct call api_move_call(struct api *api, const struct object *source, const char *name,
                          struct object **moved)
{
    struct call call = object_call(api, "move to", "POST", source, moved);

    call.name = name;
    url_add_name(call.url, api, "moveTo/o", name);
    url_param_number(call.url, "ifSourceGenerationMatch", generation_of(source));
    url_param(call.url, "fields", api_object_fields(api));
    return call;
}

int api_move(struct api *api, const struct object *source, const char *name,
             const struct object *replaces, struct object **moved)
{
    struct call call = api_move_call(api, source, name, moved);

    url_require_generation(call.url, replaces);

    int outcome = call_run(&call);

    if (outcome == 0 || outcome == -ECANCELED || !call.in_doubt)
        return outcome;

    AUTO(object) left = NULL;
    AUTO(object) arrived = NULL;
    int result = look_up(api, source->name, &left) ?: look_up(api, name, &arrived);

    if (result < 0)
        return result;
    if (object_same_version(left, source) || object_same_version(arrived, replaces) ||
        !is_copy_of(source, arrived))
        return outcome;
    *moved = object_ref(arrived);
    return 0;
}

/* Setting the same values again does no harm, so a lost reply needs no care. */
int api_patch(struct api *api, const struct object *object, GHashTable *changes,
              struct object **patched)
{
    g_autofree char *json = encode_patch(changes);

    if (!json)
        return -EINVAL;

    struct call call = object_call(api, "patch", "PATCH", object, patched);

    call.body = json;
    call.deniable = true;
    url_require_generation(call.url, object);
    url_param(call.url, "fields", api_object_fields(api));
    return call_run(&call);
}

int api_set_type(struct api *api, const struct object *object, const char *type,
                 struct object **retyped)
{
    g_autoptr(json_t) body = json_pack("{ss}", "contentType", type);

    if (!body)
        return -EINVAL;

    g_autofree char *json = encode_json(body);
    struct call call = object_call(api, "patch", "PATCH", object, retyped);

    call.body = json;
    url_require(call.url, object);
    url_param(call.url, "fields", OBJECT_FIELDS);

    int outcome = call_run(&call);

    if (outcome != -ESTALE || !call.in_doubt)
        return outcome;

    /* The change that got there first may be our own, whose reply was lost. */
    AUTO(object) now = NULL;

    if (look_up(api, object->name, &now) < 0 || !object_same_version(now, object))
        return outcome;
    *retyped = g_steal_pointer(&now);
    return 0;
}

int api_delete(struct api *api, const struct object *object)
{
    struct call call = object_call(api, "delete", "DELETE", object, NULL);

    url_require_generation(call.url, object);

    int outcome = call_run(&call);

    if (outcome != -ESTALE)
        return outcome;
    /* After a lost reply, whatever has the name now may have come after our deletion. */
    if (call.failure.status == 404 || call.in_doubt)
        return 0;

    /* A condition on a missing object may fail with 412 too. */
    AUTO(object) other = NULL;

    return look_up(api, object->name, &other) ?: other ? -ESTALE : 0;
}
