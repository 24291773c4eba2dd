#include "fs/write_back/change.h"

static const char *const kind_names[] = {[CHANGE_PUT] = "put",
                                         [CHANGE_DELETE] = "delete",
                                         [CHANGE_MKDIR] = "mkdir",
                                         [CHANGE_MOVE] = "move"};

static void copy_pair(void *key, void *value, void *table)
{
    g_hash_table_insert(table, g_strdup(key), g_strdup(value));
}

struct change *change_new(const struct change *model)
{
    struct change *change = g_memdup2(model, sizeof *model);

    change->name = g_strdup(model->name);
    change->from = g_strdup(model->from);
    change->metadata = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (model->metadata)
        g_hash_table_foreach(model->metadata, copy_pair, change->metadata);
    return change;
}

void change_free(struct change *change)
{
    g_hash_table_unref(change->metadata);
    g_free(change->from);
    g_free(change->name);
    g_free(change);
}

bool change_is_under(const struct change *change, const char *prefix)
{
    return g_str_has_prefix(change->name, prefix) ||
           (change->from && g_str_has_prefix(change->from, prefix));
}

static json_t *encode_metadata(GHashTable *metadata)
{
    g_autoptr(json_t) json = json_object();
    GHashTableIter each;
    void *key, *value;

    g_hash_table_iter_init(&each, metadata);
    while (g_hash_table_iter_next(&each, &key, &value))
        if (json_object_set_new(json, key, value ? json_string(value) : json_null()) < 0)
            return NULL;
    return g_steal_pointer(&json);
}

static json_t *encode_particulars(const struct change *change)
{
    json_int_t size = change->size, crc32c = change->crc32c;

    switch (change->kind) {
    case CHANGE_PUT:
        return json_pack("{ss sI sI sb so}", "content", change->content.text, "size", size,
                         "crc32c", crc32c, "inherits", change->inherits, "metadata",
                         encode_metadata(change->metadata));
    case CHANGE_MKDIR:
        return json_pack("{sb so}", "marker", change->needs_marker, "metadata",
                         encode_metadata(change->metadata));
    case CHANGE_MOVE:
        return json_pack("{ss sI sI sI}", "from", change->from, "source",
                         (json_int_t)version_to_number(change->source), "size", size, "crc32c",
                         crc32c);
    default:
        return json_object();
    }
}

json_t *change_encode(const struct change *change)
{
    g_autoptr(json_t) json = json_pack("{sI ss ss sI}", "id", (json_int_t)change->id, "op",
                                       kind_names[change->kind], "name", change->name, "replaces",
                                       (json_int_t)version_to_number(change->replaces));

    return json_object_update_new(json, encode_particulars(change)) < 0 ? NULL
                                                                        : g_steal_pointer(&json);
}

static bool decode_metadata(json_t *json, GHashTable *metadata)
{
    const char *key;
    json_t *value;

    json_object_foreach (json, key, value) {
        if (!json_is_string(value) && !json_is_null(value))
            return false;
        copy_pair((void *)key, (void *)json_string_value(value), metadata);
    }
    return !json || json_is_object(json);
}

/* The content's id becomes part of a path, so it may be nothing but an id. */
static bool is_complete(const struct change *change, const char *content)
{
    if (change->id <= 0 || change->id > INT64_MAX / 2 || !*change->name ||
        (change->kind == CHANGE_MKDIR) != g_str_has_suffix(change->name, "/") ||
        (change->kind == CHANGE_MOVE) != (change->from != NULL))
        return false;
    if (change->kind != CHANGE_PUT)
        return !*content && g_strcmp0(change->from, change->name) != 0;
    return change->size <= CHANGE_SIZE_MAX && strlen(content) == RANDOM_ID_LENGTH &&
           strspn(content, "0123456789abcdef") == RANDOM_ID_LENGTH;
}

struct change *change_decode(json_t *json)
{
    json_int_t id, replaces, source = 0, size = 0, crc32c = 0;
    const char *op, *name, *from = NULL, *content = "";
    int inherits = false, marker = false;
    json_t *metadata = NULL;
    size_t kind = 0;

    if (json_unpack(json, "{sI ss ss sI s?s s?I s?s s?I s?I s?b s?b s?o}", "id", &id, "op", &op,
                    "name", &name, "replaces", &replaces, "from", &from, "source", &source,
                    "content", &content, "size", &size, "crc32c", &crc32c, "inherits", &inherits,
                    "marker", &marker, "metadata", &metadata) < 0)
        return NULL;
    while (!g_str_equal(op, kind_names[kind]))
        if (++kind == G_N_ELEMENTS(kind_names))
            return NULL;

    struct change model = {.id = id,
                           .kind = kind,
                           .name = (char *)name,
                           .replaces = version_from_number(replaces),
                           .from = (char *)from,
                           .source = version_from_number(source),
                           .inherits = inherits,
                           .needs_marker = marker,
                           .size = size,
                           .crc32c = crc32c};
    AUTO(change) change = change_new(&model);

    g_strlcpy(change->content.text, content, sizeof change->content.text);
    return is_complete(change, content) && decode_metadata(metadata, change->metadata)
               ? g_steal_pointer(&change)
               : NULL;
}
