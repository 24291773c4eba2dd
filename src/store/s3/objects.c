/* Objects, from and to the headers and the XML that describe them. */

#include <limits.h>
#include <string.h>

#include "base/timestamp.h"
#include "store/content_type.h"
#include "store/retype.h"
#include "store/s3/client.h"
#include "store/s3/metadata.h"

/* Those that a rewrite carries over, by their names in an object and as headers. */
static const char *const properties[][2] = {
    {"contentType", "content-type"},
    {"cacheControl", "cache-control"},
    {"contentDisposition", "content-disposition"},
    {"contentEncoding", "content-encoding"},
    {"contentLanguage", "content-language"},
    {"storageClass", "x-amz-storage-class"},
    {"encryption", "x-amz-server-side-encryption"},
    {"encryptionKey", "x-amz-server-side-encryption-aws-kms-key-id"},
};

/* Never 0, which is the version of no object. */
static struct version digest_of(const char *text, size_t length)
{
    g_autofree char *digits =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length);

    digits[15] = '\0';
    return version_from_number(g_ascii_strtoll(digits, NULL, 16) + 1);
}

/* Some servers leave out the quotes in some replies. */
struct version s3_version_of(const char *etag)
{
    const char *bare = etag + (*etag == '"');

    return digest_of(bare, strcspn(bare, "\""));
}

static char *quoted(const char *etag)
{
    return *etag == '"' ? g_strdup(etag) : g_strconcat("\"", etag, "\"", NULL);
}

const char *s3_etag_of(const struct object *object)
{
    return pairs_get(object->properties, "etag");
}

bool s3_may_be_misjudged(const struct object *source)
{
    return g_str_has_suffix(s3_etag_of(source) ?: "", "-1\"");
}

/* The same in whatever order the pairs come. */
static struct version version_of_metadata(pairs metadata)
{
    uint64_t sum = 0;

    for (pairs pair = metadata; *pair; pair += 2) {
        g_autofree char *line = g_strconcat(pair[0], ":", pair[1], NULL);

        sum += version_to_number(digest_of(line, strlen(line)));
    }
    return version_from_number((int64_t)(sum >> 1));
}

/* One that ends in the number of parts is a checksum of checksums. */
static bool parse_crc32c(const char *text, uint32_t *crc32c)
{
    size_t length = 0;
    g_autofree guchar *bytes = text && !strchr(text, '-') ? g_base64_decode(text, &length) : NULL;

    if (length != sizeof *crc32c)
        return false;
    memcpy(crc32c, bytes, sizeof *crc32c);
    *crc32c = GUINT32_FROM_BE(*crc32c);
    return true;
}

bool s3_crc32c_of(pairs headers, uint32_t *crc32c)
{
    return g_strcmp0(pairs_get(headers, "x-amz-checksum-type"), "COMPOSITE") != 0 &&
           parse_crc32c(pairs_get(headers, "x-amz-checksum-crc32c"), crc32c);
}

struct object *s3_object_of(const char *name, uint64_t size, time_t modified, pairs headers)
{
    if (!pairs_get(headers, "etag"))
        return NULL;

    g_autofree char *etag = quoted(pairs_get(headers, "etag"));
    g_autoptr(GPtrArray) metadata = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    struct object model = {name, size, s3_version_of(etag), .updated.tv_sec = modified};

    metadata_from_headers(name, headers, metadata);
    s3_add_header(found, "etag", etag);
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        s3_add_header(found, properties[i][0], pairs_get(headers, properties[i][1]));
    g_ptr_array_add(metadata, NULL);
    g_ptr_array_add(found, NULL);
    model.metadata = (pairs)metadata->pdata;
    model.properties = (pairs)found->pdata;
    model.metadata_version = version_of_metadata(model.metadata);
    model.has_crc32c = s3_crc32c_of(headers, &model.crc32c);
    return object_new(&model);
}

struct object *s3_listed_object(const char *name, const struct xml *entry)
{
    const char *size = xml_text_at(entry, "Size");
    const char *class = xml_text_at(entry, "StorageClass");
    g_autofree char *etag = quoted(xml_text_at(entry, "ETag") ?: "");
    const char *found[] = {"etag", etag,
                           class && !g_str_equal(class, "STANDARD") ? "storageClass" : NULL, class,
                           NULL};
    struct object model = {name, .version = s3_version_of(etag), .undescribed = true,
                           .properties = found};

    if (!size || !g_ascii_string_to_unsigned(size, 10, 0, INT64_MAX, &model.size, NULL))
        return NULL;
    model.may_be_special = model.size < PATH_MAX && g_str_has_suffix(etag, "-1\"");
    timestamp_parse(xml_text_at(entry, "LastModified"), &model.updated);
    /* A header has only seconds. */
    model.updated.tv_nsec = 0;
    return object_new(&model);
}

void s3_add_description(GPtrArray *headers, const struct store_target *target, const char *write_id)
{
    const struct object *like = target->like;
    const char *type = like ? retype_copy(like, target->name) : content_type_of(target->name);
    g_autoptr(GPtrArray) metadata = g_ptr_array_new_with_free_func(g_free);

    s3_add_header(headers, properties[0][1], type && *type ? type : "application/octet-stream");
    for (size_t i = 1; like && i < G_N_ELEMENTS(properties); i++) {
        const char *value = pairs_get(like->properties, properties[i][0]);

        s3_add_header(headers, properties[i][1], value && *value ? value : NULL);
    }
    for (pairs pair = target->metadata; pair && *pair; pair += 2)
        if (!g_str_equal(pair[0], WRITE_ID_KEY))
            s3_add_header(metadata, pair[0], pair[1]);
    s3_add_header(metadata, WRITE_ID_KEY, write_id);
    g_ptr_array_add(metadata, NULL);
    metadata_to_headers(target->name, (pairs)metadata->pdata, headers);
}

void s3_add_storage(GPtrArray *headers, const struct object *object)
{
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        if (g_str_has_prefix(properties[i][1], "x-amz-"))
            s3_add_header(headers, properties[i][1],
                          pairs_get(object->properties, properties[i][0]));
}
