/* The calls that change nothing. */

#include <errno.h>
#include <string.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "store/dirs.h"
#include "store/download.h"
#include "store/s3/client.h"
#include "store/s3/listing.h"

/* A name of the greatest length with every byte escaped, and what is said of it. */
#define ROOM_PER_ENTRY (4 * KIB)
#define ROOM_PER_PAGE (64 * KIB)

static void ask_for_checksum(struct call *call, struct http_request *request)
{
    http_add_header(request, "x-amz-checksum-mode", "ENABLED");
}

static int accept_head(struct call *call, const struct http_request *request)
{
    struct object **object = call->arg;
    g_autofree const char **headers = http_reply_headers(request);
    const char *length = http_reply_header(request, "content-length");
    guint64 size;

    if (length && g_ascii_string_to_unsigned(length, 10, 0, INT64_MAX, &size, NULL))
        *object = s3_object_of(call->name, size,
                               timestamp_parse_http(http_reply_header(request, "last-modified")),
                               headers);
    return call_require_decoded(call, *object != NULL);
}

int s3_stat_version(struct store *store, const char *name, const char *id, struct object **object)
{
    struct object *found = NULL;
    struct call call = {.service = &store->service,
                        .action = "stat",
                        .name = name,
                        .method = "HEAD",
                        .url = s3_path(s3_of(store), name),
                        .prepare = ask_for_checksum,
                        .accept = accept_head,
                        .arg = &found,
                        .latency = &store->service.lookups,
                        .if_missing = -ENOENT};

    s3_add_parameter(call.url, "versionId", id);

    int result = call_run(&call);

    if (result == 0)
        *object = found;
    return result;
}

int s3_stat(struct store *store, const char *name, struct object **object)
{
    return s3_stat_version(store, name, NULL, object);
}

struct listing {
    const struct store_query *query;
    struct store_page *page;
};

static int accept_page(struct call *call, const struct http_request *request)
{
    const struct listing *listing = call->arg;
    AUTO(xml) reply = xml_parse(request->reply);

    return call_require_decoded(
        call, reply && g_str_equal(reply->name, "ListBucketResult") &&
                  listing_decode(reply, call->service->prefix, listing->query, listing->page));
}

static GString *listing_url(const struct s3 *s3, const struct store_query *query, unsigned limit)
{
    const char *top = s3->store.service.prefix;
    g_autofree char *prefix = g_strconcat(top, query->prefix, NULL);
    g_autofree char *before =
        query->start && !query->token ? listing_name_before(query->start) : NULL;
    g_autofree char *after =
        before && strcmp(before, query->prefix) > 0 ? g_strconcat(top, before, NULL) : NULL;
    GString *url = s3_path(s3, NULL);

    g_string_append_printf(url, "?list-type=2&encoding-type=url&max-keys=%u", limit);
    s3_add_parameter(url, "prefix", prefix);
    s3_add_parameter(url, "delimiter", query->recursive ? NULL : "/");
    s3_add_parameter(url, "start-after", after);
    s3_add_parameter(url, "continuation-token", query->token);
    return url;
}

int s3_list(struct store *store, const struct store_query *query, struct store_page *page)
{
    struct service *service = &store->service;
    unsigned limit = MIN(query->limit ?: STORE_FULL_PAGE, STORE_FULL_PAGE);
    struct listing listing = {query, page};
    struct call call = {.service = service,
                        .action = "list",
                        .name = query->prefix,
                        .method = "GET",
                        .url = listing_url(s3_of(store), query, limit),
                        .accept = accept_page,
                        .arg = &listing,
                        .latency =
                            limit <= STORE_PROBE_PAGE ? &service->lookups : &service->listings,
                        .reply_limit = ROOM_PER_PAGE + limit * ROOM_PER_ENTRY};

    return call_run(&call);
}

static void pin_version(struct http_request *request, const struct object *object)
{
    if (s3_etag_of(object))
        http_add_header(request, "If-Match", s3_etag_of(object));
    if (object->undescribed)
        ask_for_checksum(NULL, request);
}

/* Some servers ignore the condition. A listing has no checksums, so a file that is fetched ahead of
 * its lookup takes the reply's, unless that may be of one part. */
static int check_version(struct call *call, const struct http_request *request,
                         const struct object *object, struct fingerprint *content)
{
    const char *etag = http_reply_header(request, "etag");

    if (etag && !version_equal(s3_version_of(etag), object->version))
        return call_fail(call, -ESTALE, "it has been replaced");
    if (!content->has_crc32c &&
        !header_contradicts(request, "content-length", (int64_t)object->size)) {
        g_autofree const char **headers = http_reply_headers(request);

        content->has_crc32c = s3_crc32c_of(headers, &content->crc32c);
    }
    return 0;
}

int s3_read(struct store *store, const struct store_range *range)
{
    static const struct download_rules rules = {pin_version, check_version};

    GString *url = s3_path(s3_of(store), range->object->name);

    s3_add_parameter(url, "versionId", s3_version_id_of(range->object));
    return download_range(&store->service, &rules, url, range);
}
