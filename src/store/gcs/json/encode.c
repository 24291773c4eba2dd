#include "store/gcs/json/encode.h"

#include <inttypes.h>

#include "store/fingerprint.h"
#include "store/gcs/api/generation.h"

static bool set_text(json_t *object, const char *key, const char *text)
{
    return json_object_set_new(object, key, text ? json_string(text) : json_null()) == 0;
}

static void carry_over(json_t *resource, pairs properties)
{
    for (pairs at = properties; at && *at; at += 2) {
        if (g_str_equal(at[0], "eventBasedHold"))
            json_object_set_new(resource, at[0], json_boolean(g_str_equal(at[1], "true")));
        else if (!g_str_equal(at[0], "temporaryHold"))
            set_text(resource, at[0], at[1]);
    }
}

json_t *encode_resource(const struct store_target *target, const char *prefix, const char *type,
                        const char *write_id)
{
    g_autoptr(json_t) metadata = json_object();

    for (pairs at = target->metadata; at && *at; at += 2)
        if (!set_text(metadata, at[0], at[1]))
            return NULL;
    set_text(metadata, WRITE_ID_KEY, write_id);

    json_t *resource = json_pack("{ss+ sO ss*}", "name", prefix, target->name, "metadata", metadata,
                                 "contentType", target->like ? NULL : type);

    if (resource && target->like)
        carry_over(resource, target->like->properties);
    return resource;
}

static json_t *encode_source(const struct object *source, const char *prefix)
{
    g_autofree char *generation = g_strdup_printf("%" PRId64, generation_of(source));

    return json_pack("{ss+ s{ss}}", "name", prefix, source->name, "objectPreconditions",
                     "ifGenerationMatch", generation);
}

char *encode_compose(json_t *resource, const char *prefix, const struct object *const *sources,
                     size_t count, bool consume)
{
    g_autoptr(json_t) list = json_array();

    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(list, encode_source(sources[i], prefix)) < 0)
            return NULL;

    g_autoptr(json_t) body = json_pack("{sO sO so*}", "destination", resource, "sourceObjects",
                                       list, "deleteSourceObjects", consume ? json_true() : NULL);

    return encode_json(body);
}

char *encode_patch(GHashTable *changes)
{
    g_autoptr(json_t) body = json_pack("{s{}}", "metadata");
    GHashTableIter iter;
    void *key;
    void *value;

    g_hash_table_iter_init(&iter, changes);
    while (g_hash_table_iter_next(&iter, &key, &value))
        if (!set_text(json_object_get(body, "metadata"), key, value))
            return NULL;
    return encode_json(body);
}

char *encode_json(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT);
}
