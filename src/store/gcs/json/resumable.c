/* An object in a series of requests to an upload session. */
#include <errno.h>
#include <inttypes.h>

#include "base/metrics.h"
#include "store/gcs/json/creation.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

#define ABANDON_PATIENCE (2 * SECOND)
#define RESUME_INCOMPLETE 308
/* The server would round any other length down, and never take the rest. */
#define GRAIN (256 * KIB)
#define LONGEST_CHUNK GIB
#define LOWER_CASE_KEY "abcdefghijklmnopqrstuvwxyz0123456789-_"

struct resumable {
    struct store_stream base;
    struct creation creation; /* its content is every body so far */
    struct api *api;
    char *name;
    char *session; /* a credential */
    bool finished;
};

/* One body on its way. Places are counted from the start of the object. */
struct step {
    struct resumable *stream;
    const struct store_body *body;
    GHashTable *changes; /* to the metadata, with the last body */
    bool last;
    uint64_t start;
    uint64_t end;
    uint64_t kept; /* by the server, when it last said */
    bool unsure;   /* bytes have been sent since */
};

static void add_what_is_lacking(struct http_request *request, const struct step *step)
{
    g_autoptr(GArray) lacking = chunks_slice(step->body->chunks, step->body->count,
                                             step->kept - step->start, step->end - step->kept);

    for (unsigned i = 0; i < lacking->len; i++)
        http_add_chunk(request, g_array_index(lacking, struct chunk, i));
}

/* Only what a header carries unchanged. */
static void add_metadata(void *key, void *value, void *request)
{
    if (!value || !*(char *)value || strspn(key, LOWER_CASE_KEY) < strlen(key))
        return;
    for (const char *at = value; *at; at++)
        if (!g_ascii_isgraph(*at))
            return;

    g_autofree char *header = g_strconcat("X-Goog-Meta-", key, NULL);

    http_add_header(request, header, value);
}

/* Sends what the server lacks or, after a failure, asks what it has. */
static void prepare_step(struct call *call, struct http_request *request)
{
    struct step *step = call->arg;
    g_autoptr(GString) range = g_string_new("bytes ");

    if (step->unsure || step->kept == step->end) {
        g_string_append_c(range, '*');
    } else {
        g_string_append_printf(range, "%" PRIu64 "-%" PRIu64, step->kept, step->end - 1);
        add_what_is_lacking(request, step);
    }
    if (step->last) {
        g_autofree char *crc32c = encode_crc32c(step->stream->creation.content.crc32c);
        g_autofree char *hash = g_strconcat("crc32c=", crc32c, NULL);

        http_add_header(request, "X-Goog-Hash", hash);
        g_hash_table_foreach(step->changes, add_metadata, request);
        g_string_append_printf(range, "/%" PRIu64, step->end);
    } else {
        g_string_append(range, "/*");
    }
    http_add_header(request, "Content-Range", range->str);
    step->unsure = true;
}

static int accept_step(struct call *call, const struct http_request *request)
{
    struct step *step = call->arg;
    uint64_t kept;

    if (request->status != RESUME_INCOMPLETE && step->last)
        return take_object(call, request, &step->stream->creation.made);
    if (request->status != RESUME_INCOMPLETE ||
        !decode_kept(http_reply_header(request, "range"), &kept))
        return call_require_decoded(call, false);
    if (kept < step->start || kept > step->end)
        return call_fail(call, -EPIPE, "the server has lost its place in the upload");
    call->gained = kept > step->kept;
    step->kept = kept;
    step->unsure = false;
    if (kept == step->end && !step->last)
        return 0;
    return call_fail(call, -EAGAIN, "the server has kept only part of the data");
}

static struct call session_call(struct resumable *stream, const char *method)
{
    return (struct call){
        .service = stream->api->service,
        .action = "upload",
        .name = stream->name,
        .method = method,
        .url = g_string_new(stream->session),
        .changes = true,
        .session = true,
        .also_success = RESUME_INCOMPLETE,
    };
}

/* `changes` and `made` are NULL unless this is the last body. */
static TASK_FN int take_step(struct resumable *stream, const struct store_body *body,
                             GHashTable *changes, struct object **made)
{
    struct fingerprint *content = &stream->creation.content;
    struct step step = {
        stream, body, changes, made != NULL, .start = content->size, .kept = content->size};
    struct call call = session_call(stream, "PUT");

    fingerprint_append(content, fingerprint_of_body(body));
    step.end = content->size;
    call.prepare = prepare_step;
    call.uploads = true;
    call.accept = accept_step;
    call.arg = &step;

    int result = call_run(&call);

    metrics.bytes_uploaded += result == 0 ? step.end - step.start : 0;
    return made ? creation_end(&stream->creation, &call, result, made) : result;
}

static TASK_FN int send_body(struct store_stream *base, struct stream_place place,
                             const struct store_body *body)
{
    struct resumable *stream = (struct resumable *)base;

    return place.offset == stream->creation.content.size ? take_step(stream, body, NULL, NULL)
                                                         : -EINVAL;
}

static TASK_FN int finish(struct store_stream *base, const struct store_body *last,
                          GHashTable *changes, struct object **made)
{
    struct resumable *stream = (struct resumable *)base;
    int result = take_step(stream, last, changes, made);

    stream->finished = result == 0;
    return result;
}

static void prepare_abandon(struct call *call, struct http_request *request)
{
    request->idle_timeout = ABANDON_PATIENCE;
}

/* A session that is not told expires by itself, so one try is enough. */
static TASK_FN void abandon(struct resumable *stream)
{
    struct call call = session_call(stream, "DELETE");

    call.prepare = prepare_abandon;
    call.most_tries = 1;
    call.quiet = true;
    call_run(&call);
}

static TASK_FN void free_stream(struct store_stream *base)
{
    struct resumable *stream = (struct resumable *)base;

    if (!stream->finished)
        abandon(stream);
    g_free(stream->name);
    g_free(stream->session);
    g_free(stream);
}

static const struct stream_operations operations = {
    .send = send_body, .finish = finish, .free = free_stream};

static int accept_session(struct call *call, const struct http_request *request)
{
    char **session = call->arg;

    *session = g_strdup(http_reply_header(request, "location"));
    return call_require_decoded(call, *session != NULL);
}

int api_stream_open(struct api *api, const struct store_target *target,
                    struct store_stream **stream)
{
    struct resumable opened = {.base = {&operations, {GRAIN, LONGEST_CHUNK, .in_flight = 1}},
                               .api = api};
    g_autoptr(json_t) resource = creation_begin(&opened.creation, api, target);
    g_autofree char *json = encode_json(resource);

    if (!json)
        return -EINVAL;

    GString *url = g_string_append(url_new(api, "/upload"), "/o?uploadType=resumable");
    struct call call = creation_call(&opened.creation, api, "begin upload", target, url);

    url_param(url, "fields", OBJECT_FIELDS);
    call.body = json;
    call.accept = accept_session;
    call.arg = &opened.session;

    int result = call_run(&call);

    if (result == 0) {
        opened.name = g_strdup(target->name);
        *stream = g_memdup2(&opened, sizeof opened);
    }
    return result;
}
