#include "store/gcs/json/decode.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/timestamp.h"

static const char *const property_keys[] = {
    "contentType", "contentEncoding", "contentDisposition", "contentLanguage", "cacheControl",
    "customTime",  "storageClass",    "eventBasedHold",     "temporaryHold",
};

/* `found` is a string of the reply and, if that is a key, its colon. */
static gboolean empty_key_with_nul(const GMatchInfo *found, GString *output, void *unused)
{
    g_autofree char *text = g_match_info_fetch(found, 0);
    g_autofree char *key = g_match_info_fetch(found, 1);
    json_error_t error;
    g_autoptr(json_t) decoded = json_loads(key, JSON_DECODE_ANY, &error);
    bool is_odd = !decoded && json_error_code(&error) == json_error_null_character;

    g_string_append(output, is_odd && g_str_has_suffix(text, ":") ? "\"\":" : text);
    return FALSE;
}

/* One odd object must not make a whole listing unreadable, so NUL is let through here. jansson
 * takes none in a key, so such a key is made empty. */
static json_t *parse(const GString *reply)
{
    json_error_t error;
    json_t *root = json_loadb(reply->str, reply->len, JSON_ALLOW_NUL, &error);

    if (root || json_error_code(&error) != json_error_null_byte_in_key)
        return root;

    g_autoptr(GRegex) strings =
        g_regex_new("(\"(?:[^\"\\\\]++|\\\\.)*+\"?)\\s*+:?", G_REGEX_RAW, 0, NULL);
    g_autofree char *mended =
        g_regex_replace_eval(strings, reply->str, -1, 0, 0, empty_key_with_nul, NULL, NULL);

    return mended ? json_loads(mended, JSON_ALLOW_NUL, NULL) : NULL;
}

static bool holds_nul(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) != json_string_length(value);
}

/* NULL unless `value` is a string that C can hold. */
static const char *text_of(const json_t *value)
{
    return holds_nul(value) ? NULL : json_string_value(value);
}

/* A token goes back in a URL, and servers refuse long ones. */
static const char *token_of(const json_t *value)
{
    return json_string_length(value) <= CONTINUATION_LIMIT ? text_of(value) : NULL;
}

/* A null counts as absent. */
static json_t *field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static bool decode_number(const json_t *value, int64_t *number)
{
    const char *text = text_of(value);

    return text && g_ascii_string_to_signed(text, 10, 0, INT64_MAX, number, NULL);
}

static bool decode_version(const json_t *value, struct version *version)
{
    int64_t number = 0;
    bool valid = decode_number(value, &number);

    *version = version_from_number(number);
    return valid;
}

bool decode_crc32c(const char *text, uint32_t *crc32c)
{
    size_t length = 0;
    g_autofree guchar *bytes = text ? g_base64_decode(text, &length) : NULL;

    if (!bytes || length != sizeof *crc32c)
        return false;
    memcpy(crc32c, bytes, length);
    *crc32c = GUINT32_FROM_BE(*crc32c);
    return true;
}

static bool decode_scalars(const json_t *item, struct object *model)
{
    json_t *metageneration = field(item, "metageneration");
    json_t *updated = field(item, "updated");
    json_t *crc32c = field(item, "crc32c");

    /* Other classes are always final, whether or not the server says when they became so. */
    model->unfinalized = g_strcmp0(text_of(field(item, "storageClass")), "RAPID") == 0 &&
                         !field(item, "timeFinalized");
    model->retained =
        field(item, "retentionExpirationTime") || json_is_true(field(item, "eventBasedHold"));
    model->has_crc32c = crc32c && !model->unfinalized;
    return decode_number(field(item, "size"), (int64_t *)&model->size) &&
           decode_version(field(item, "generation"), &model->version) &&
           (!metageneration || decode_version(metageneration, &model->metadata_version)) &&
           (!updated || timestamp_parse(text_of(updated), &model->updated)) &&
           (!crc32c || decode_crc32c(text_of(crc32c), &model->crc32c));
}

/* Returns the end of the list, which has grown if there is a `value`. */
static const char **add_pair(const char **end, const char *key, const char *value)
{
    if (value) {
        *end++ = key;
        *end++ = value;
    }
    return end;
}

static void collect_metadata(json_t *metadata, const char **list)
{
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        if (*json_object_iter_key(at))
            list = add_pair(list, json_object_iter_key(at), text_of(json_object_iter_value(at)));
}

static void collect_properties(const json_t *item, const char **list)
{
    for (size_t i = 0; i < G_N_ELEMENTS(property_keys); i++) {
        json_t *value = field(item, property_keys[i]);
        const char *truth = json_is_true(value) ? "true" : "false";

        list = add_pair(list, property_keys[i], json_is_boolean(value) ? truth : text_of(value));
    }
}

/* The name in `value` without `prefix`, or NULL unless that begins with `start`. */
static const char *name_under(const json_t *value, const char *prefix, const char *start)
{
    const char *full = text_of(value);

    if (!full || !g_str_has_prefix(full, prefix))
        return NULL;

    const char *name = full + strlen(prefix);

    return g_str_has_prefix(name, start) ? name : NULL;
}

static struct object *decode_item(const json_t *item, const char *prefix, const char *start)
{
    json_t *metadata = field(item, "metadata");
    g_autofree const char **user_pairs = g_new0(const char *, 2 * json_object_size(metadata) + 1);
    const char *properties[2 * G_N_ELEMENTS(property_keys) + 1] = {0};
    struct object model = {
        .name = name_under(field(item, "name"), prefix, start),
        .metadata = user_pairs,
        .properties = properties,
    };

    if (!model.name || !decode_scalars(item, &model) || (metadata && !json_is_object(metadata)))
        return NULL;
    collect_metadata(metadata, user_pairs);
    collect_properties(item, properties);
    return object_new(&model);
}

static struct object *decode_named(const json_t *item, const char *prefix, const char *name)
{
    AUTO(object) object = decode_item(item, prefix, name);

    return object && g_str_equal(object->name, name) ? object_ref(object) : NULL;
}

struct object *decode_object(const GString *reply, const char *prefix, const char *name)
{
    g_autoptr(json_t) root = parse(reply);

    return decode_named(root, prefix, name);
}

bool decode_rewrite(const GString *reply, const char *prefix, const char *name,
                    struct object **made, char **token)
{
    g_autoptr(json_t) root = parse(reply);
    bool done = json_is_true(field(root, "done"));

    *made = done ? decode_named(field(root, "resource"), prefix, name) : NULL;
    *token = done ? NULL : g_strdup(token_of(field(root, "rewriteToken")));
    return *made || *token;
}

static bool decode_items(const json_t *items, const char *prefix, const char *start,
                         GPtrArray *objects)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);

        if (holds_nul(field(item, "name")))
            continue;

        struct object *object = decode_item(item, prefix, start);

        if (!object)
            return false;
        g_ptr_array_add(objects, object);
    }
    g_ptr_array_sort(objects, object_compare_names);
    return !items || json_is_array(items);
}

static bool decode_dirs(const json_t *prefixes, const char *prefix, const char *start,
                        GPtrArray *dirs)
{
    for (size_t i = 0; i < json_array_size(prefixes); i++) {
        json_t *entry = json_array_get(prefixes, i);
        const char *name = name_under(entry, prefix, start);

        /* A bucket with folders may list one inside itself. */
        if (holds_nul(entry) || g_strcmp0(name, start) == 0)
            continue;
        if (!name || !g_str_has_suffix(name, "/"))
            return false;
        g_ptr_array_add(dirs, g_strdup(name));
    }
    g_ptr_array_sort(dirs, compare_strings);
    return !prefixes || json_is_array(prefixes);
}

static bool decode_token(const json_t *value, const char *previous, char **token)
{
    const char *text = value ? token_of(value) : "";

    if (text && *text)
        *token = g_strdup(text);
    /* A token that leads to its own page would make the listing endless. */
    return text && (!*text || g_strcmp0(text, previous) != 0);
}

bool decode_page(const GString *reply, const char *prefix, const struct store_query *query,
                 struct store_page *page)
{
    g_autoptr(json_t) root = parse(reply);
    struct store_page decoded = {
        .objects = g_ptr_array_new_with_free_func((GDestroyNotify)object_unref),
        .dirs = g_ptr_array_new_with_free_func(g_free),
        .bare_dirs = query->bare_dirs,
    };
    bool valid = json_is_object(root) && !field(root, "error") &&
                 decode_items(field(root, "items"), prefix, query->prefix, decoded.objects) &&
                 decode_dirs(field(root, "prefixes"), prefix, query->prefix, decoded.dirs) &&
                 decode_token(field(root, "nextPageToken"), query->token, &decoded.token);

    if (valid)
        *page = decoded;
    else
        store_page_clear(&decoded);
    return valid;
}

static bool decode_past_version(const json_t *item, const char *prefix, const char *start,
                                GPtrArray *versions)
{
    AUTO(object) object = decode_item(item, prefix, start);
    json_t *ended = field(item, "timeDeleted") ?: field(item, "softDeleteTime");
    struct past_version version = {
        .object = object,
        .id = (char *)text_of(field(item, "generation")),
        .soft_deleted = field(item, "softDeleteTime") != NULL,
        .restore_token = (char *)token_of(field(item, "restoreToken")),
    };
    bool valid = object && timestamp_parse(text_of(field(item, "timeCreated")), &version.created) &&
                 (!ended || timestamp_parse(text_of(ended), &version.ended));

    if (valid)
        g_ptr_array_add(versions, past_version_copy(&version));
    return valid || holds_nul(field(item, "name"));
}

bool decode_history(const GString *reply, const char *prefix, const struct store_query *query,
                    struct history_page *page)
{
    g_autoptr(json_t) root = parse(reply);
    json_t *items = field(root, "items");
    struct history_page decoded = history_page_new();
    bool valid = json_is_object(root) && !field(root, "error") &&
                 (!items || json_is_array(items)) &&
                 decode_dirs(field(root, "prefixes"), prefix, query->prefix, decoded.dirs) &&
                 decode_token(field(root, "nextPageToken"), query->token, &decoded.token);

    for (size_t i = 0; valid && i < json_array_size(items); i++)
        valid =
            decode_past_version(json_array_get(items, i), prefix, query->prefix, decoded.versions);
    if (valid)
        *page = decoded;
    else
        history_page_clear(&decoded);
    return valid;
}

bool decode_bucket(const GString *reply, bool *suits_parts)
{
    g_autoptr(json_t) root = parse(reply);

    *suits_parts = !field(root, "retentionPolicy") &&
                   !json_is_true(field(root, "defaultEventBasedHold")) &&
                   g_str_equal(json_string_at(root, "storageClass") ?: "STANDARD", "STANDARD");
    return json_is_object(root);
}

bool decode_kept(const char *range, uint64_t *kept)
{
    static const char start[] = "bytes=0-";
    guint64 last = 0;
    bool valid = range && g_str_has_prefix(range, start) &&
                 g_ascii_string_to_unsigned(range + strlen(start), 10, 0, INT64_MAX, &last, NULL);

    *kept = valid ? last + 1 : 0;
    return valid || !range;
}

bool decode_layout(const GString *reply, struct layout *layout)
{
    g_autoptr(json_t) root = parse(reply);
    json_t *places = field(field(root, "customPlacementConfig"), "dataLocations");

    layout->has_folders = json_is_true(field(field(root, "hierarchicalNamespace"), "enabled"));
    layout_locate(layout, text_of(field(root, "locationType")), text_of(field(root, "location")),
                  json_array_size(places) == 1 ? text_of(json_array_get(places, 0)) : NULL);
    return json_is_object(root);
}
