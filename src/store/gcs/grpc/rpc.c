#include "store/gcs/grpc/rpc.h"

#include <errno.h>

#include "base/log.h"
#include "store/call/meter.h"
#include "store/call/tries.h"

#define RPC_TIMEOUT (30 * SECOND)
#define PROMPT_REDIRECTS 3
#define MOST_REDIRECTS 8

#define log_rpc(severity, rpc, ...)                                                                \
    log_about(severity, (rpc)->rapid->api->service, (rpc)->action, (rpc)->name, __VA_ARGS__)

struct grpc_stream *rpc_open(const struct rpc *rpc, const char *method, const char *params,
                             const struct route *route)
{
    /* A Rapid bucket cannot be requester-pays, so it never demands the quota project. */
    const char *project = rpc->rapid->api->billing_project;
    const char *token = route ? route->token : NULL;
    g_autofree char *routing = g_strconcat(params, "bucket=", rpc->rapid->bucket,
                                           token ? "&routing_token=" : NULL, token, NULL);
    g_autofree char *bearer = g_strconcat("Bearer ", rpc->token, NULL);
    const char *headers[7] = {"x-goog-request-params", routing};
    const char **end = headers + 2;

    if (rpc->token) {
        *end++ = "authorization";
        *end++ = bearer;
    }
    if (project && !rpc->unbilled) {
        *end++ = "x-goog-user-project";
        *end = project;
    }
    log_rpc(SEVERITY_TRACE, rpc, "calling %s", method);
    return grpc_stream_open(rpc->rapid->channel, method, headers);
}

int rpc_fail(struct rpc *rpc, int result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(rpc->cause, sizeof rpc->cause, format, arguments);
    va_end(arguments);
    return result;
}

/* Codes 9 and 10 each have several causes, which only the message tells apart. */
static bool tells_of_another_writer(const struct grpc_status *status)
{
    return strcasestr(status->message, "different writer") ||
           strcasestr(status->message, "already been finalized");
}

static int result_of(const struct rpc *rpc, const struct grpc_status *status)
{
    if (status->permanent)
        return -EIO;
    switch (status->code) {
    case GRPC_OK: /* a server may end a stream that has been idle */
    case GRPC_CANCELLED:
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_INTERNAL:
    case GRPC_UNAVAILABLE:
        return -EAGAIN;
    case GRPC_NOT_FOUND:
    case GRPC_ALREADY_EXISTS:
        return -ESTALE;
    case GRPC_FAILED_PRECONDITION:
        if (blames_policy(status->message))
            return -EPERM;
        return rpc->unconditional || strcasestr(status->message, "not support") ? -EIO : -ESTALE;
    case GRPC_PERMISSION_DENIED:
        return -EACCES;
    case GRPC_UNAUTHENTICATED:
        return rpc->token ? -EKEYREJECTED : -EACCES;
    case GRPC_ABORTED:
        if (status_is_redirect(status))
            return -EREMOTE;
        return tells_of_another_writer(status) ? -ESTALE : -EBADMSG;
    case GRPC_INVALID_ARGUMENT: /* also data damaged on its way, or a handle that has expired */
    case GRPC_UNKNOWN:          /* also a proxy's HTTP 500 */
    case GRPC_OUT_OF_RANGE:
    case GRPC_DATA_LOSS:
        return -EBADMSG;
    default:
        return -EIO;
    }
}

int rpc_judge(struct rpc *rpc, const struct grpc_status *status)
{
    if (task_cancelled())
        return -ECANCELED;
    rpc->code = status->code;
    return rpc_fail(rpc, result_of(rpc, status), "gRPC status %d: %s", status->code,
                    status->message);
}

int rpc_send(struct grpc_stream *stream, const ProtobufCMessage *message)
{
    g_autoptr(GByteArray) packed = message_pack(message);
    struct chunk chunk = {.data = packed->data, .fd = -1, .length = packed->len};

    return grpc_send(stream, &chunk, 1, RPC_TIMEOUT);
}

int rpc_unary(struct rpc *rpc, const char *method, const ProtobufCMessage *request,
              const ProtobufCMessageDescriptor *type, void *reply)
{
    AUTO(grpc_stream) stream = rpc_open(rpc, method, rpc->params ?: "", NULL);
    g_autoptr(GByteArray) packed = message_pack(request);
    g_autoptr(GBytes) bytes = NULL;

    if (grpc_unary(stream, packed->data, packed->len, &bytes, RPC_TIMEOUT) < 0)
        return rpc_judge(rpc, grpc_stream_status(stream));
    *(void **)reply = message_unpack(type, bytes);
    return *(void **)reply ? 0 : rpc_fail(rpc, -EBADMSG, "the reply is malformed");
}

static TASK_FN int try_once(struct rpc *rpc)
{
    struct auth *auth = rpc->rapid->api->auth;
    g_autoptr(GError) error = NULL;

    if (task_cancelled() || await_rate(&rpc->rapid->api->service->requests, 1) < 0)
        return -ECANCELED;

    int result = auth_token(auth, &rpc->token, &error);

    if (result < 0)
        return rpc_fail(rpc, result, "%s", error->message);
    result = rpc->attempt(rpc);
    if (result == -EKEYREJECTED)
        auth_reject(auth, rpc->token);
    g_clear_pointer(&rpc->token, g_free);
    return result;
}

/* The setbacks that are routine unless they keep coming, counted since the last gain. */
struct detours {
    unsigned redirects;
    unsigned rejections;
};

static int64_t pause_after(struct rpc *rpc, struct detours *detours, int result)
{
    enum setback setback = rpc->gained ? SETBACK_INTERRUPTED : SETBACK_TRANSIENT;

    if (rpc->gained) {
        *detours = (struct detours){0};
        rpc->retry.bad_replies = 0;
    }
    if (result == -EKEYREJECTED)
        return detours->rejections++ == 0 ? 0 : RETRY_GIVE_UP;
    if (result == -EREMOTE && ++detours->redirects <= PROMPT_REDIRECTS)
        return 0;
    if (result == -EREMOTE && detours->redirects > MOST_REDIRECTS)
        return rpc_fail(rpc, RETRY_GIVE_UP, "the server keeps redirecting");
    return retry_pause(&rpc->retry, result == -EBADMSG ? SETBACK_BAD_REPLY : setback,
                       g_random_double());
}

struct run {
    struct rpc *rpc;
    struct detours detours;
    bool warned;
};

static TASK_FN struct try_outcome make_try(void *arg, struct retry *retry)
{
    struct run *run = arg;
    struct rpc *rpc = run->rpc;

    rpc->gained = false;

    int result = try_once(rpc);
    bool routine = result == -EREMOTE || result == -EKEYREJECTED;
    bool is_news = !routine && !run->warned;

    if (!routine && result != -EAGAIN && result != -EBADMSG)
        return try_is_final(result);
    run->warned |= is_news;
    return (struct try_outcome){.result = result == -EKEYREJECTED ? -EACCES : -EIO,
                                .pause = pause_after(rpc, &run->detours, result),
                                .warning = is_news && !rpc->quiet ? rpc->cause : NULL,
                                .routine = routine};
}

static TASK_FN int keep_trying(struct rpc *rpc)
{
    struct tries tries = {.service = rpc->rapid->api->service,
                          .action = rpc->action,
                          .name = rpc->name,
                          .make = make_try,
                          .arg = &(struct run){rpc},
                          .uploads = rpc->uploads};

    return tries_run(&tries, &rpc->retry);
}

int rpc_run(struct rpc *rpc)
{
    int64_t began = g_get_monotonic_time();
    int result = keep_trying(rpc);

    meter_call(rpc->action, began);
    if (result == -ESTALE || result == -EOPNOTSUPP || result == -EEXIST)
        log_rpc(SEVERITY_DEBUG, rpc, "%s", rpc->cause);
    else if (result < 0 && result != -ECANCELED && !rpc->quiet)
        log_rpc(SEVERITY_ERROR, rpc, "%s", rpc->cause);
    return result;
}
