/* What is particular to downloads from Cloud Storage. */
#include <errno.h>

#include "store/download.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

/* Otherwise the server decompresses a gzip-encoded object and ignores the range. */
static void ask_for_stored_bytes(struct http_request *request, const struct object *object)
{
    http_add_header(request, "Accept-Encoding", "gzip");
}

static bool header_is(const struct http_request *request, const char *name, const char *value)
{
    return g_ascii_strcasecmp(http_reply_header(request, name) ?: "", value) == 0;
}

/* Listings leave out the checksum of an object under a customer's key, but a download has it. */
static void learn_checksum(const struct http_request *request, struct fingerprint *content)
{
    const char *hash = strstr(http_reply_header(request, "x-goog-hash") ?: "", "crc32c=");

    if (content->has_crc32c || !hash)
        return;
    hash += strlen("crc32c=");

    g_autofree char *text = g_strndup(hash, strcspn(hash, ","));

    content->has_crc32c = decode_crc32c(text, &content->crc32c);
}

static int judge_headers(struct call *call, const struct http_request *request,
                         const struct object *object, struct fingerprint *content)
{
    if (header_contradicts(request, "x-goog-generation", generation_of(object)))
        return call_fail(call, -ESTALE, "the server sent another generation");
    if (header_is(request, "x-goog-stored-content-encoding", "gzip") &&
        !header_is(request, "content-encoding", "gzip"))
        return call_fail(call, -EIO,
                         "the server will only send this object decompressed; add no-transform "
                         "to its Cache-Control, or remove its Content-Encoding");
    learn_checksum(request, content);
    return 0;
}

int api_read(struct api *api, const struct store_range *range)
{
    static const struct download_rules rules = {ask_for_stored_bytes, judge_headers};
    GString *url = url_new(api, "/download");

    url_add_name(url, api, "o", range->object->name);
    url_param(url, "alt", "media");
    url_param_number(url, "generation", generation_of(range->object));
    return download_range(api->service, &rules, url, range);
}
