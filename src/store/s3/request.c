#include <errno.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "store/s3/client.h"

#define DIGEST_STEP (128 * KIB)
/* A server that copies more slowly than this must say that it is alive. */
#define SLOWEST_COPY_PER_SECOND (10 * MIB)

GString *s3_path(const struct s3 *s3, const char *name)
{
    GString *path = g_string_new(name ? "/" : "");

    if (name) {
        g_string_append_uri_escaped(path, s3->store.service.prefix, "/", FALSE);
        g_string_append_uri_escaped(path, name, "/", FALSE);
    }
    return path;
}

void s3_add_parameter(GString *url, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(url, value, NULL, FALSE);
}

void s3_add_header(GPtrArray *headers, const char *name, const char *value)
{
    if (!value)
        return;
    g_ptr_array_add(headers, g_strdup(name));
    g_ptr_array_add(headers, g_strdup(value));
}

void s3_add_copy_source(struct s3_request *request, const struct object *source, bool is_pinned)
{
    g_autoptr(GString) path = s3_path(s3_of_service(request->call.service), source->name);

    g_string_prepend(path, request->call.service->bucket);
    s3_add_parameter(path, "versionId", s3_version_id_of(source));
    s3_add_header(request->headers, "x-amz-copy-source", path->str);
    s3_add_header(request->headers, "x-amz-copy-source-if-match",
                  is_pinned ? s3_etag_of(source) : NULL);
    request->call.if_missing = -ESTALE;
}

struct digesting {
    const struct store_body *body;
    unsigned char md5[EVP_MAX_MD_SIZE];
    unsigned length;
};

static int digest_chunk(EVP_MD_CTX *context, const struct chunk *chunk, void *buffer)
{
    int result = 0;

    for (uint64_t at = 0; at < chunk->length && result == 0; at += DIGEST_STEP) {
        size_t length = MIN(chunk->length - at, DIGEST_STEP);

        result = chunk_read(chunk, at, buffer, length);
        EVP_DigestUpdate(context, buffer, length);
    }
    return result;
}

static int digest_body(void *arg)
{
    struct digesting *digesting = arg;
    g_autofree void *buffer = g_malloc(DIGEST_STEP);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    int result = EVP_DigestInit(context, EVP_md5()) ? 0 : -EIO;

    for (size_t i = 0; i < digesting->body->count && result == 0; i++)
        result = digest_chunk(context, &digesting->body->chunks[i], buffer);
    if (result == 0)
        EVP_DigestFinal(context, digesting->md5, &digesting->length);
    EVP_MD_CTX_free(context);
    return result;
}

int s3_add_checksum(struct s3_request *request, bool by_crc32c)
{
    struct digesting digesting = {request->body};
    int result = by_crc32c ? 0 : task_offload(digest_body, &digesting);
    g_autofree char *text = by_crc32c ? encode_crc32c(request->body->crc32c)
                                      : g_base64_encode(digesting.md5, digesting.length);

    s3_add_header(request->headers, by_crc32c ? "x-amz-checksum-crc32c" : "content-md5", text);
    return result;
}

static void prepare(struct call *call, struct http_request *http)
{
    const struct s3_request *request = call->arg;

    for (unsigned i = 0; i < request->headers->len; i += 2)
        http_add_header(http, request->headers->pdata[i], request->headers->pdata[i + 1]);
    for (size_t i = 0; request->body && i < request->body->count; i++)
        http_add_chunk(http, request->body->chunks[i]);
    if (request->copies > 0)
        http->idle_timeout = call->service->retry.upload_silence +
                             (int64_t)(request->copies / SLOWEST_COPY_PER_SECOND) * SECOND;
}

/* A server that has sent its status to keep the connection alive can only fail in the body. */
static int accept_document(struct s3_request *request, const GString *text)
{
    g_clear_pointer(&request->reply, xml_free);
    request->reply = xml_parse(text);
    if (!request->reply || !g_str_equal(request->reply->name, "Error"))
        return call_require_decoded(
            &request->call, request->reply && g_str_equal(request->reply->name, request->expects));

    const char *code = xml_text_at(request->reply, "Code") ?: "";
    bool wants_every_part = g_str_equal(code, "ConditionalRequestConflict") &&
                            g_str_equal(request->call.action, "finalize");

    int result = s3_result_of_code(code) ?: -EBADMSG;

    return call_fail(&request->call, wants_every_part ? -EPIPE : result, "%.64s, inside a success",
                     code);
}

static int accept_reply(struct call *call, const struct http_request *http)
{
    struct s3_request *request = call->arg;
    int result = request->expects ? accept_document(request, http->reply) : 0;

    g_free(request->etag);
    request->etag =
        g_strdup(xml_text_at(request->reply, "ETag") ?: http_reply_header(http, "etag"));
    request->date = timestamp_parse_http(http_reply_header(http, "date"));
    return result;
}

struct s3_request s3_request_new(struct s3 *s3, const char *action, const char *method,
                                 const char *name)
{
    return (struct s3_request){
        .call = {.service = &s3->store.service,
                 .action = action,
                 .name = name ?: "",
                 .method = method,
                 .url = s3_path(s3, name),
                 .prepare = prepare,
                 .accept = accept_reply,
                 .changes = !g_str_equal(method, "GET") && !g_str_equal(method, "HEAD")},
        .headers = g_ptr_array_new_with_free_func(g_free),
    };
}

int s3_run(struct s3_request *request)
{
    request->call.arg = request;
    request->call.uploads = request->body != NULL;
    return call_run(&request->call);
}

void s3_request_clear(struct s3_request *request)
{
    if (request->call.url)
        g_string_free(request->call.url, TRUE);
    g_ptr_array_unref(request->headers);
    xml_free(request->reply);
    g_free(request->etag);
}
