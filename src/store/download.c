#include "store/download.h"

#include <errno.h>
#include <inttypes.h>

#include "base/crc32c.h"
#include "base/iov.h"

struct download {
    const struct store_range *range;
    const struct download_rules *rules;
    struct call call;
    size_t length;
    size_t filled;
    bool whole; /* nothing is reported until the checksum has been verified */
    struct fingerprint content;

    /* Of the request in progress. */
    const struct http_request *request;
    struct http_sink sink;
    char span[48]; /* "first-last" */
    bool checked;
    int verdict; /* on its headers, once `checked` */
};

bool header_contradicts(const struct http_request *request, const char *name, int64_t value)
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

static int judge_headers(struct download *download)
{
    const struct http_request *request = download->request;
    struct call *call = &download->call;
    int result = download->rules->judge(call, request, download->range->object, &download->content);

    if (result < 0)
        return result;
    if (!covers_the_span(download))
        return call_fail(call, -EBADMSG, "the reply (HTTP %d) is not bytes %s", request->status,
                         download->span);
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

static void ask_for_the_rest(struct call *call, struct http_request *request)
{
    struct download *download = call->arg;
    uint64_t offset = download->range->offset;

    g_snprintf(download->span, sizeof download->span, "%" PRIu64 "-%" PRIu64,
               offset + download->filled, offset + download->length - 1);

    g_autofree char *range = g_strconcat("bytes=", download->span, NULL);

    http_add_header(request, "Range", range);
    download->rules->prepare(request, download->range->object);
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
    if (download->content.has_crc32c &&
        landing_crc32c(range->landing, range->iov, range->count) != download->content.crc32c) {
        download->filled = 0;
        return call_fail(call, -EBADMSG, "the data does not match its checksum");
    }
    report_progress(download);
    return 0;
}

int download_range(struct service *service, const struct download_rules *rules, GString *url,
                   const struct store_range *range)
{
    const struct object *object = range->object;
    struct download download = {
        .range = range,
        .length = iov_length(range->iov, range->count),
        .rules = rules,
        .content = fingerprint_of(object),
        .sink = {.iov = range->iov,
                 .count = range->count,
                 .progress = on_bytes,
                 .arg = &download,
                 .await_memory = range->await_memory,
                 .memory_arg = range->memory_arg,
                 .landing = range->landing},
    };

    if (download.length == 0) {
        g_string_free(url, TRUE);
        return 0;
    }
    download.whole = download.length == object->size;
    download.call = (struct call){
        .service = service,
        .action = "read",
        .name = object->name,
        .method = "GET",
        .url = url,
        .prepare = ask_for_the_rest,
        .accept = accept_bytes,
        .arg = &download,
        .latency = &service->reads,
        .if_missing = -ESTALE,
    };
    return call_run(&download.call);
}
