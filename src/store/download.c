#include "store/gcs/json/read.h"

#include <errno.h>
#include <inttypes.h>

#include "base/crc32c.h"
#include "base/iov.h"
#include "store/call/call.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/url.h"

struct download {
    const struct store_range *range;
    struct call call;
    size_t length;
    size_t filled;
    bool whole; /* nothing is reported until the checksum has been verified */
    bool has_crc32c;
    uint32_t crc32c;

    /* Of the request in progress. */
    const struct http_request *request;
    struct http_sink sink;
    char span[48]; /* "first-last" */
    bool checked;
    int verdict; /* on its headers, once `checked` */
};

static bool header_is(const struct http_request *request, const char *name, const char *value)
{
    return g_ascii_strcasecmp(http_reply_header(request, name) ?: "", value) == 0;
}

/* A header that is absent contradicts nothing. */
static bool header_contradicts(const struct http_request *request, const char *name, int64_t value)
{
    const char *text = http_reply_header(request, name);

    return text && !g_ascii_string_to_signed(text, 10, value, value, NULL, NULL);
}

static bool covers_the_span(const struct download *download)
{
    const struct http_request *request = download->request;
    size_t wanted = download->length - download->sink.skip;

    if (header_contradicts(request, "content-length", wanted))
        return false;
    if (request->status == 200)
        return wanted == download->range->object->size;

    g_autofree char *expected = g_strconcat("bytes ", download->span, "/", NULL);

    return request->status == 206 &&
           g_str_has_prefix(http_reply_header(request, "content-range") ?: "", expected);
}

/* Listings leave out the checksum of an object under a customer's key, but a download has it. */
static void learn_checksum(struct download *download)
{
    const char *hash = strstr(http_reply_header(download->request, "x-goog-hash") ?: "", "crc32c=");

    if (download->has_crc32c || !hash)
        return;
    hash += strlen("crc32c=");

    g_autofree char *text = g_strndup(hash, strcspn(hash, ","));

    download->has_crc32c = decode_crc32c(text, &download->crc32c);
}

static int judge_headers(struct download *download)
{
    const struct http_request *request = download->request;
    struct call *call = &download->call;

    if (header_contradicts(request, "x-goog-generation", download->range->object->generation))
        return call_fail(call, -ESTALE, "the server sent another generation");
    if (header_is(request, "x-goog-stored-content-encoding", "gzip") &&
        !header_is(request, "content-encoding", "gzip"))
        return call_fail(call, -EIO,
                         "the server will only send this object decompressed; add no-transform "
                         "to its Cache-Control, or remove its Content-Encoding");
    if (!covers_the_span(download))
        return call_fail(call, -EBADMSG, "the reply (HTTP %d) is not bytes %s", request->status,
                         download->span);
    learn_checksum(download);
    return 0;
}

static bool headers_pass(struct download *download)
{
    if (!download->checked)
        download->verdict = judge_headers(download);
    download->checked = true;
    return download->verdict == 0;
}

static void report_progress(const struct download *download)
{
    if (download->range->progress)
        download->range->progress(download->range->arg, download->filled);
}

static bool on_bytes(void *arg, size_t received)
{
    struct download *download = arg;

    if (!headers_pass(download)) {
        download->call.concluded = true;
        return false;
    }
    download->filled = download->sink.skip + received;
    download->call.gained = true;
    download->call.concluded = download->filled == download->length;
    if (!download->whole)
        report_progress(download);
    return true;
}

static TASK_FN int await_memory(void *arg)
{
    const struct store_range *range = ((struct download *)arg)->range;

    return range->await_memory(range->arg);
}

static void ask_for_the_rest(struct call *call, struct http_request *request)
{
    struct download *download = call->arg;
    uint64_t offset = download->range->offset;

    g_snprintf(download->span, sizeof download->span, "%" PRIu64 "-%" PRIu64,
               offset + download->filled, offset + download->length - 1);

    g_autofree char *range = g_strconcat("bytes=", download->span, NULL);

    http_add_header(request, "Range", range);
    /* Otherwise the server decompresses a gzip-encoded object and ignores the range. */
    http_add_header(request, "Accept-Encoding", "gzip");
    request->sink = &download->sink;
    download->sink.skip = download->filled;
    download->request = request;
    download->checked = false;
}

static int accept_bytes(struct call *call, const struct http_request *request G_GNUC_UNUSED)
{
    struct download *download = call->arg;
    const struct store_range *range = download->range;

    if (!headers_pass(download))
        return download->verdict;
    if (download->filled < download->length)
        return call_fail(call, -EBADMSG, "the reply is shorter than bytes %s", download->span);
    if (!download->whole)
        return 0;
    if (download->has_crc32c &&
        crc32c_extend_iov(0, range->iov, range->count) != download->crc32c) {
        download->filled = 0;
        return call_fail(call, -EBADMSG, "the data does not match its checksum");
    }
    report_progress(download);
    return 0;
}

int api_read(struct api *api, const struct store_range *range)
{
    const struct object *object = range->object;
    struct download download = {
        .range = range,
        .length = iov_length(range->iov, range->count),
        .has_crc32c = object->has_crc32c,
        .crc32c = object->crc32c,
        .sink = {.iov = range->iov, .count = range->count, .progress = on_bytes, .arg = &download},
    };

    if (download.length == 0)
        return 0;
    download.sink.await_memory = range->await_memory ? await_memory : NULL;
    download.whole = download.length == object->size;
    download.call = (struct call){
        .api = api,
        .action = "read",
        .name = object->name,
        .method = "GET",
        .url = url_new(api, "/download"),
        .prepare = ask_for_the_rest,
        .accept = accept_bytes,
        .arg = &download,
        .latency = &api->reads,
        .if_missing = -ESTALE,
    };
    url_add_name(download.call.url, api, "o", object->name);
    url_param(download.call.url, "alt", "media");
    url_param_number(download.call.url, "generation", object->generation);
    return call_run(&download.call);
}
