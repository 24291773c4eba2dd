/* Making an appendable object, and unmaking one that failed. */
#include <errno.h>

#include "store/content_type.h"
#include "store/gcs/grpc/appender.h"
#include "store/gcs/json/json.h"

struct creation {
    struct appender *appender;
    struct description description;
    bool in_doubt; /* a try may have made the object without our hearing of it */
};

const char *rapid_type_of(const char *name)
{
    return content_type_of(name) ?: "application/octet-stream";
}

/* Whether this appender made `object`, and nobody else has added to it. */
static bool is_ours(const struct appender *appender, const struct object *object)
{
    const struct write_stream *stream = &appender->stream;

    if (store_has_in_scratch(&stream->rapid->api->store, stream->name))
        return true;
    if (object->size > stream->sent)
        return false;
    if (stream->generation)
        return generation_of(object) == stream->generation;
    return g_strcmp0(write_id_of(object), appender->write_id.text) == 0;
}

/* Making a scratch object shows what the server does with the metadata of a new one. */
static TASK_FN void probe_first_metadata(struct rapid *rapid)
{
    g_autofree char *name = store_scratch_name(&rapid->api->store);
    struct appender *probe;

    if (rapid_create(rapid, &(struct store_target){.name = name}, &probe) == 0)
        appender_discard(probe);
}

/* Where an object cannot be made with its write id, an empty one with no metadata passes for ours.
 * If it is a rival's, made in the same instant, the rival is fenced with no byte to lose. */
static TASK_FN bool is_unclaimed(struct rapid *rapid, const struct object *object)
{
    if (!object->unfinalized || object->size > 0 || object->metadata)
        return false;
    if (!rapid->drops_first_metadata && !rapid->keeps_first_metadata)
        probe_first_metadata(rapid);
    return rapid->drops_first_metadata;
}

static TASK_FN int find_ours(struct appender *appender, struct rpc *rpc)
{
    struct write_stream *stream = &appender->stream;
    AUTO(object) found = NULL;
    int result = rapid_stat(stream->rapid, stream->name, &found);

    if (result < 0)
        return rpc_fail(rpc, result == -ENOENT ? -ESTALE : result, "the new object is not found");
    if (!is_ours(appender, found) && !is_unclaimed(stream->rapid, found))
        return rpc_fail(rpc, -ESTALE, "someone else has made the object");
    stream->generation = generation_of(found);
    stream->object = stream->object ?: object_ref(found);
    return 0;
}

static TASK_FN int try_creating(struct rpc *rpc)
{
    struct creation *creation = rpc->arg;
    struct write_stream *stream = &creation->appender->stream;
    int result = 0;

    if (stream->generation == 0) {
        result = write_stream_create(stream, rpc, &creation->description.object);
        creation->in_doubt |= result != -ESTALE && (result != -EREMOTE || stream->route.handle);
        if (result == -ESTALE && creation->in_doubt)
            result = find_ours(creation->appender, rpc);
    }
    if (result == 0)
        result = write_stream_connect(stream, rpc);
    if (result == 0 && !stream->object)
        result = find_ours(creation->appender, rpc);
    return result == -EOPNOTSUPP ? -ESTALE : result;
}

static TASK_FN int describe(struct creation *creation, const struct store_target *target)
{
    struct description *description = &creation->description;
    bool valid = true;

    for (pairs at = target->metadata; at && *at; at += 2)
        if (!g_str_equal(at[0], WRITE_ID_KEY))
            valid &= description_add_metadata(description, at[0], at[1]);
    description_add_metadata(description, WRITE_ID_KEY, creation->appender->write_id.text);
    if (target->like)
        description_add_properties(description, target->like->properties);
    else
        description->object.content_type = (char *)rapid_type_of(target->name);
    return valid ? 0 : -EINVAL;
}

/* The server may not take metadata while it makes an object. */
static TASK_FN int complete_metadata(struct write_stream *stream, const Pb__Object *wanted)
{
    g_autoptr(GHashTable) missing = g_hash_table_new(g_str_hash, g_str_equal);
    AUTO(object) made = object_ref(stream->object);

    for (size_t i = 0; i < wanted->n_metadata; i++) {
        const Pb__Pair *pair = wanted->metadata[i];

        if (g_strcmp0(pairs_get(made->metadata, pair->key), pair->value) != 0)
            g_hash_table_insert(missing, pair->key, pair->value);
    }
    stream->rapid->keeps_first_metadata |= made->metadata != NULL;
    if (g_hash_table_size(missing) == 0)
        return 0;
    stream->rapid->drops_first_metadata |= !made->metadata;
    g_clear_pointer(&stream->object, object_unref);
    return rapid_patch(stream->rapid, made, missing, &stream->object);
}

int rapid_create(struct rapid *rapid, const struct store_target *target, struct appender **appender)
{
    g_autofree char *name = g_strconcat(rapid->api->service->prefix, target->name, NULL);
    struct creation creation = {.appender = appender_new(rapid, target->name)};
    struct rpc rpc = {rapid, "create", target->name, try_creating, &creation, .uploads = true};

    creation.appender->write_id = random_id_new();
    creation.appender->content.has_crc32c = true;
    description_init(&creation.description, rapid->bucket, name);

    int result =
        describe(&creation, target)
            ?: write_stream_run(&creation.appender->stream, &rpc)
                   ?: complete_metadata(&creation.appender->stream, &creation.description.object);

    description_clear(&creation.description);
    if (result == 0)
        *appender = creation.appender;
    else if (creation.in_doubt && result != -ESTALE)
        appender_discard(creation.appender);
    else
        appender_free(creation.appender);
    return result;
}

static TASK_FN int delete_if_ours(struct appender *appender)
{
    struct write_stream *stream = &appender->stream;
    AUTO(object) found = NULL;
    int result = rapid_stat(stream->rapid, stream->name, &found);

    if (result < 0 || !is_ours(appender, found))
        return result;
    return api_delete(stream->rapid->api, found);
}

static TASK_FN int discard(void *appender)
{
    if (delete_if_ours(appender) == -ECANCELED)
        return -ECANCELED;
    appender_free(appender);
    return 0;
}

static TASK_FN int discard_in_background(void *appender)
{
    if (discard(appender) < 0)
        appender_free(appender);
    return 0;
}

void appender_discard(struct appender *appender)
{
    write_stream_close(&appender->stream);
    if (appender->fenced)
        appender_free(appender);
    else if (task_cancelled() || discard(appender) < 0)
        task_group_spawn(&appender->stream.rapid->cleanups, discard_in_background, appender);
}
