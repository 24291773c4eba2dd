/* The versions of a bucket. A key's come newest first, with no time at which each ended: that is
 * when the one before it in the listing began, which may be a delete marker. */
#include <errno.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "store/s3/client.h"
#include "store/s3/listing.h"

#define VERSION_ID "versionId"
#define ROOM_PER_ENTRY (4 * KIB)
#define ROOM_PER_PAGE (64 * KIB)

/* A page's token is JSON, with the server's two markers and `newer_key` and `newer_began`. */
struct reading {
    const struct s3 *s3;
    const struct store_query *query;
    bool is_escaped;
    char *newer_key; /* of the entry before */
    struct timespec newer_began;
    struct history_page page;
};

const char *s3_version_id_of(const struct object *object)
{
    return pairs_get(object->properties, VERSION_ID);
}

static struct object *with_version_id(const struct object *object, const char *id)
{
    g_autoptr(GPtrArray) properties = g_ptr_array_new_with_free_func(g_free);
    struct object model = *object;

    s3_add_header(properties, VERSION_ID, id);
    for (pairs pair = object->properties; *pair; pair += 2)
        s3_add_header(properties, pair[0], pair[1]);
    g_ptr_array_add(properties, NULL);
    model.properties = (pairs)properties->pdata;
    return object_new(&model);
}

/* The part of a key after the store's prefix, or NULL if it is not one that was asked for. */
static const char *name_in(const struct reading *reading, const char *key)
{
    const char *top = reading->s3->store.service.prefix;

    if (!key || !g_utf8_validate(key, -1, NULL) || !g_str_has_prefix(key, top))
        return NULL;
    return g_str_has_prefix(key + strlen(top), reading->query->prefix) ? key + strlen(top) : NULL;
}

static bool read_version(struct reading *reading, const struct xml *entry)
{
    g_autofree char *key = listing_unescape(xml_text_at(entry, "Key") ?: "", reading->is_escaped);
    const char *name = name_in(reading, key);
    struct past_version version = {.id = (char *)(xml_text_at(entry, "VersionId") ?: "null")};

    if (!timestamp_parse(xml_text_at(entry, "LastModified"), &version.created))
        return false;
    if (g_strcmp0(key, reading->newer_key) == 0)
        version.ended = reading->newer_began;
    g_free(reading->newer_key);
    reading->newer_key = g_strdup(name ? key : NULL);
    reading->newer_began = version.created;
    if (!name || g_str_equal(entry->name, "DeleteMarker"))
        return true;

    AUTO(object) listed = s3_listed_object(name, entry);
    AUTO(object) object = listed ? with_version_id(listed, version.id) : NULL;

    version.object = object;
    if (object)
        g_ptr_array_add(reading->page.versions, past_version_copy(&version));
    return object != NULL;
}

static bool read_entry(struct reading *reading, const struct xml *entry)
{
    if (g_str_equal(entry->name, "Version") || g_str_equal(entry->name, "DeleteMarker"))
        return read_version(reading, entry);

    const char *text =
        g_str_equal(entry->name, "CommonPrefixes") ? xml_text_at(entry, "Prefix") : NULL;
    g_autofree char *key = text ? listing_unescape(text, reading->is_escaped) : NULL;
    const char *name = name_in(reading, key);

    if (name && g_str_has_suffix(name, "/"))
        g_ptr_array_add(reading->page.dirs, g_strdup(name));
    return true;
}

static char *token_after(const struct reading *reading, const struct xml *reply)
{
    g_autofree char *key =
        listing_unescape(xml_text_at(reply, "NextKeyMarker") ?: "", reading->is_escaped);
    g_autofree char *began = timestamp_format(reading->newer_began);
    g_autoptr(json_t) token =
        json_pack("{ss ss? ss? ss}", "key", key, "id", xml_text_at(reply, "NextVersionIdMarker"),
                  "newer_key", reading->newer_key, "newer_began", began);

    return token && *key ? json_dumps(token, JSON_COMPACT) : NULL;
}

static int read_page(struct reading *reading, const struct xml *reply)
{
    bool has_more = g_strcmp0(xml_text_at(reply, "IsTruncated"), "true") == 0;

    reading->is_escaped = g_strcmp0(xml_text_at(reply, "EncodingType"), "url") == 0;
    for (const struct xml *entry = reply->first; entry; entry = entry->next)
        if (!read_entry(reading, entry))
            return -EIO;
    reading->page.token = has_more ? token_after(reading, reply) : NULL;
    /* A token that leads to its own page would make the listing endless. */
    if (has_more &&
        (!reading->page.token || g_strcmp0(reading->page.token, reading->query->token) == 0))
        return -EIO;
    return 0;
}

static void ask_for_page(struct s3_request *request, const struct reading *reading,
                         const json_t *token)
{
    const struct store_query *query = reading->query;
    const char *top = reading->s3->store.service.prefix;
    unsigned limit = MIN(query->limit ?: STORE_FULL_PAGE, STORE_FULL_PAGE);
    g_autofree char *prefix = g_strconcat(top, query->prefix, NULL);
    g_autofree char *before = query->start ? listing_name_before(query->start) : NULL;
    g_autofree char *after =
        before && strcmp(before, query->prefix) > 0 ? g_strconcat(top, before, NULL) : NULL;
    GString *url = request->call.url;

    g_string_append_printf(url, "?versions=&encoding-type=url&max-keys=%u", limit);
    s3_add_parameter(url, "prefix", prefix);
    s3_add_parameter(url, "delimiter", query->recursive ? NULL : "/");
    s3_add_parameter(url, "key-marker", json_string_at(token, "key") ?: after);
    s3_add_parameter(url, "version-id-marker", json_string_at(token, "id"));
    request->call.name = query->prefix;
    request->call.reply_limit = ROOM_PER_PAGE + limit * ROOM_PER_ENTRY;
    request->expects = "ListVersionsResult";
}

int s3_list_versions(struct store *store, const struct store_query *query, bool soft_deleted,
                     struct history_page *page)
{
    g_autoptr(json_t) token = query->token ? json_loads(query->token, 0, NULL) : NULL;
    struct reading reading = {.s3 = s3_of(store),
                              .query = query,
                              .newer_key = g_strdup(json_string_at(token, "newer_key")),
                              .page = history_page_new()};
    S3_REQUEST(request, s3_of(store), "list", "GET", NULL);

    timestamp_parse(json_string_at(token, "newer_began"), &reading.newer_began);
    ask_for_page(&request, &reading, token);

    int result = soft_deleted ? 0 : s3_run(&request) ?: read_page(&reading, request.reply);

    g_free(reading.newer_key);
    reading.page.server_time = request.date;
    if (result == 0)
        *page = reading.page;
    else
        history_page_clear(&reading.page);
    return result;
}

int s3_describe_version(struct store *store, const struct past_version *version,
                        struct object **object)
{
    AUTO(object) found = NULL;
    int result = s3_stat_version(store, version->object->name, version->id, &found);

    if (result == 0)
        *object = with_version_id(found, version->id);
    return result;
}

int s3_restore(struct store *store, const struct past_version *version,
               const struct object *replaces, struct object **made)
{
    AUTO(object) old = NULL;

    return s3_describe_version(store, version, &old)
               ?: s3_copy(store, old,
                          &(struct store_target){old->name, replaces, old, old->metadata}, made);
}

enum versioning s3_versioning(struct store *store)
{
    S3_REQUEST(request, s3_of(store), "examine", "GET", NULL);

    g_string_append(request.call.url, "?versioning=");
    request.call.quiet = true;
    request.expects = "VersioningConfiguration";
    if (s3_run(&request) < 0)
        return VERSIONING_UNKNOWN;
    return g_strcmp0(xml_text_at(request.reply, "Status"), "Enabled") == 0 ? VERSIONING_ON
                                                                           : VERSIONING_OFF;
}
