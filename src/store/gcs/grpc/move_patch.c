/* Moving and patching an object whose size, in any reply, may lag. */
#include <errno.h>

#include "store/fingerprint.h"
#include "store/gcs/grpc/rpc.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

/* After a lost reply: succeeds if `source` has left its name and arrived at the new one. */
static TASK_FN int find_moved(struct rapid *rapid, const struct object *source, const char *name,
                              const struct object *replaces, struct object **moved)
{
    AUTO(object) left = NULL;
    int result = api_stat(rapid->api, source->name, &left);

    if (result == 0 && object_same_version(left, source))
        return -ESTALE;
    if (result == 0 || result == -ENOENT)
        result = rapid_stat(rapid, name, moved);
    if (result < 0)
        return result;

    const struct object *found = *moved;
    bool same_content = source->unfinalized ? found->size >= source->size
                                            : fingerprint_matches(fingerprint_of(source), found);
    bool same_write = g_strcmp0(write_id_of(source), write_id_of(found)) == 0;
    bool is_new = !replaces || !object_same_version(replaces, found);

    return is_new && same_content && same_write ? 0 : -ESTALE;
}

int rapid_move(struct rapid *rapid, const struct object *source, const char *name,
               const struct object *replaces, bool strict, struct object **moved)
{
    AUTO(object) reply = NULL;
    struct call call = api_move_call(rapid->api, source, name, &reply);

    (strict ? url_require : url_require_generation)(call.url, replaces);

    int result = call_run(&call);

    if (result < 0 && result != -ECANCELED && call.in_doubt &&
        find_moved(rapid, source, name, replaces, &reply) == 0)
        result = 0;
    if (result == 0)
        *moved = object_at_least(reply, source->size);
    return result;
}

struct update {
    Pb__UpdateRequest request;
    struct object *updated;
};

static TASK_FN int try_updating(struct rpc *rpc)
{
    struct update *update = rpc->arg;
    AUTO_MESSAGE(Pb__Object) reply = NULL;
    int result = rpc_unary(rpc, STORAGE_SERVICE "UpdateObject", &update->request.base,
                           &pb__object__descriptor, &reply);

    if (result < 0)
        return result;
    update->updated = message_to_object(reply, rpc->rapid->api->service->prefix, rpc->name);
    return update->updated ? 0 : rpc_fail(rpc, -EBADMSG, "the reply is malformed");
}

/* A key that the mask names and the object lacks is removed. `type` may be NULL. */
static TASK_FN int patch_by_grpc(struct rapid *rapid, const struct object *object,
                                 GHashTable *changes, const char *type, struct object **patched)
{
    g_autofree char *name = g_strconcat(rapid->api->service->prefix, object->name, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Pb__FieldMask mask = PB__FIELD_MASK__INIT;
    struct update update = {PB__UPDATE_REQUEST__INIT};
    struct rpc rpc = {rapid, "patch", object->name, try_updating, &update};
    struct description description;
    bool valid = true;
    GHashTableIter iter;
    void *key;
    void *value;

    description_init(&description, rapid->bucket, name);
    for (g_hash_table_iter_init(&iter, changes); g_hash_table_iter_next(&iter, &key, &value);) {
        g_ptr_array_add(paths, g_strconcat("metadata.", key, NULL));
        valid &= !value || description_add_metadata(&description, key, value);
    }
    if (type) {
        g_ptr_array_add(paths, g_strdup("content_type"));
        description.object.content_type = (char *)type;
    }
    mask.paths = (char **)paths->pdata;
    mask.n_paths = paths->len;
    update.request.object = &description.object;
    update.request.mask = &mask;
    MESSAGE_SET(update.request, if_generation_match, generation_of(object));

    int result = valid ? rpc_run(&rpc) : -EINVAL;

    description_clear(&description);
    *patched = update.updated;
    return result;
}

int rapid_patch(struct rapid *rapid, const struct object *object, GHashTable *changes,
                struct object **patched)
{
    AUTO(object) reply = NULL;
    int result =
        rapid->refuses_json_patches ? -EIO : api_patch(rapid->api, object, changes, &reply);

    if (result == -EIO) {
        result = patch_by_grpc(rapid, object, changes, NULL, &reply);
        rapid->refuses_json_patches |= result == 0;
    }
    if (result == 0)
        *patched = object_at_least(reply, object->size);
    return result;
}

int rapid_set_type(struct rapid *rapid, const struct object *object, const char *type,
                   struct object **retyped)
{
    g_autoptr(GHashTable) no_changes = g_hash_table_new(NULL, NULL);
    int result =
        rapid->refuses_json_patches ? -EIO : api_set_type(rapid->api, object, type, retyped);

    if (result == -EIO) {
        result = patch_by_grpc(rapid, object, no_changes, type, retyped);
        rapid->refuses_json_patches |= result == 0;
    }
    return result;
}
