#include "store/call/call.h"

#include <errno.h>

#include "base/log.h"
#include "store/call/meter.h"
#include "store/call/tries.h"

/* Besides final results, a try gives -EAGAIN if it is worth repeating, -EBADMSG for a bad reply,
 * -EKEYREJECTED if the server refused its credential, or -ERESTART as the dialect says. */

#define log_call(severity, call, ...)                                                              \
    log_about(severity, (call)->service, (call)->action, (call)->name, __VA_ARGS__)

int call_fail(struct call *call, int result, const char *format, ...)
{
    va_list arguments;

    call->failure = (struct call_failure){.source = FAILURE_REPLY};
    va_start(arguments, format);
    g_vsnprintf(call->failure.cause, sizeof call->failure.cause, format, arguments);
    va_end(arguments);
    return result;
}

int call_require_decoded(struct call *call, bool decoded)
{
    return decoded ? 0 : call_fail(call, -EBADMSG, "the reply is malformed");
}

static int fail_from(struct call *call, enum failure_source source, int result, const char *cause)
{
    call_fail(call, result, "%s", cause);
    call->failure.source = source;
    return result;
}

static int result_of_status(const struct call *call, int status, bool anonymous)
{
    switch (status) {
    case 401:
        return anonymous ? -EACCES : -EKEYREJECTED;
    case 403:
        return -EACCES;
    case 404:
        return call->if_missing ?: -ENOENT;
    case 412:
        return -ESTALE;
    default:
        return retry_is_transient_status(status) ? -EAGAIN : -EIO;
    }
}

static int judge_refusal(struct call *call, const struct http_request *request, bool anonymous)
{
    g_autofree char *message = NULL;
    int result = call->service->dialect->read_refusal(call, request, &message);

    result = result ?: result_of_status(call, request->status, anonymous);
    call_fail(call, result, "HTTP %d%s%s", request->status, message ? ": " : "", message ?: "");
    call->failure.source = FAILURE_STATUS;
    call->failure.status = request->status;
    call->failure.anonymous = anonymous;
    return result;
}

/* `sent` is the result of http_perform. */
static int judge(struct call *call, const struct http_request *request, int sent, bool anonymous)
{
    bool success =
        request->status / 100 == 2 || (call->also_success && request->status == call->also_success);

    if (call->concluded || (sent == 0 && success))
        return call->accept ? call->accept(call, request) : 0;
    if (sent == 0 || (sent == -EMSGSIZE && request->status >= 300))
        return judge_refusal(call, request, anonymous);
    switch (sent) {
    case -ECANCELED:
        return sent;
    case -EAGAIN:
        return fail_from(call, FAILURE_CONNECTION, -EAGAIN, request->error);
    case -EMSGSIZE:
        return fail_from(call, FAILURE_REPLY, call->shrinks ? sent : -EBADMSG, request->error);
    default:
        return fail_from(call, FAILURE_ENDPOINT, -EIO, request->error);
    }
}

static struct http_request *build_request(struct call *call, const char *credential,
                                          unsigned failures)
{
    struct http_request *request = http_request_new(call->method, call->url->str);

    if (call->body) {
        http_add_header(request, "Content-Type", call->service->dialect->body_type);
        http_add_body(request, call->body, strlen(call->body));
    }
    if (call->reply_limit)
        request->reply_limit = call->reply_limit;
    if (call->uploads)
        request->idle_timeout = call->service->retry.upload_silence;
    if (call->latency) {
        request->race_after = latency_race_delay(call->latency);
        request->stall_timeout = latency_stall_timeout(call->latency, failures);
        /* Until a reply begins the twin is the remedy, and a slow server must get its time. */
        request->idle_timeout = 4 * request->stall_timeout;
    }
    call->gained = call->concluded = false;
    if (call->prepare)
        call->prepare(call, request);
    call->service->dialect->sign(call, request, credential);
    return request;
}

static void note_try(struct call *call, const struct http_request *request, int sent, int result)
{
    bool refused = request->status / 100 == 4 && request->status != 408;

    call->in_doubt |= request->sends > 1 || (request->sends == 1 && result < 0 && !refused);
    /* The server may answer a repeated idempotency id as it did before, which helps only if we
     * missed that answer. */
    if (sent == 0 && result < 0)
        call->idempotency = random_id_new();
}

static TASK_FN int try_with(struct call *call, const char *credential, unsigned failures)
{
    if (await_rate(&call->service->requests, 1) < 0)
        return -ECANCELED;

    AUTO(http_request) request = build_request(call, credential, failures);
    int64_t began = g_get_monotonic_time();
    int sent = http_perform(call->service->http, request);

    log_call(SEVERITY_TRACE, call, "status %d after %.1f ms%s%s", request->status,
             (double)(g_get_monotonic_time() - began) / MILLISECOND, sent < 0 ? ", " : "",
             sent == -ECANCELED ? "abandoned" : request->error);
    if (request->sends > 1 && request->race_after > 0 && request->latency >= request->race_after)
        metrics.retries[RETRY_CAUSE_STALLED_READ_REQUEST]++;
    if (call->latency && request->status > 0 && !retry_is_transient_status(request->status))
        latency_record(call->latency, request->latency);

    int result = judge(call, request, sent, !credential);

    if (call->changes)
        note_try(call, request, sent, result);
    return result;
}

static TASK_FN int try_signed(struct call *call, const char *credential, unsigned failures)
{
    int result = try_with(call, credential, failures);

    if (result == -ERESTART)
        result = try_with(call, credential, failures);
    return result == -ERESTART ? -EIO : result;
}

static TASK_FN int try_once(struct call *call, unsigned failures)
{
    const struct dialect *dialect = call->service->dialect;
    g_autofree char *credential = NULL;
    g_autoptr(GError) error = NULL;
    int result = dialect->get_credential(call->service, &credential, &error);

    if (result == -ECANCELED && call->failure.source == FAILURE_NONE)
        return fail_from(call, FAILURE_CREDENTIALS, result, dialect->late_credential);
    if (result == -ECANCELED)
        return result;
    if (result < 0)
        return fail_from(call, FAILURE_CREDENTIALS, result, error->message);
    result = try_signed(call, credential, failures);
    if (result == -EKEYREJECTED)
        dialect->reject_credential(call->service, credential);
    return result;
}

/* A credential can be revoked before its time, so one refusal earns a new one. */
static TASK_FN int try_authorized(struct call *call, unsigned failures)
{
    int result = call->session ? try_signed(call, NULL, failures) : try_once(call, failures);

    if (result == -EKEYREJECTED)
        result = try_once(call, failures);
    return result == -EKEYREJECTED ? -EACCES : result;
}

static enum setback setback_of(struct call *call, int result)
{
    bool gained = call->gained;

    call->gained = false;
    if (result == -EBADMSG)
        return SETBACK_BAD_REPLY;
    if (call->changes && call->failure.status == 429)
        return SETBACK_TOO_SOON;
    return gained ? SETBACK_INTERRUPTED : SETBACK_TRANSIENT;
}

static TASK_FN struct try_outcome make_try(void *arg, struct retry *retry)
{
    struct call *call = arg;
    const struct call_failure *failure = &call->failure;
    enum failure_source last_source = failure->source;
    int last_status = failure->status;
    bool is_retry = last_source != FAILURE_NONE;
    int result = (is_retry && call->before_retry ? call->before_retry(call) : 0)
                     ?: try_authorized(call, retry->failures);

    if (result != -EAGAIN && result != -EBADMSG)
        return try_is_final(result);

    enum setback setback = setback_of(call, result);
    int64_t pause = retry_pause(retry, setback, g_random_double());
    bool is_news = setback == SETBACK_TOO_SOON
                       ? retry->too_soon == RETRY_PACED_TRIES + 2
                       : failure->source != last_source || failure->status != last_status;

    return (struct try_outcome){
        .result = -EIO, .pause = pause, .warning = is_news && !call->quiet ? failure->cause : NULL};
}

static TASK_FN int keep_trying(struct call *call)
{
    struct tries tries = {.service = call->service,
                          .action = call->action,
                          .name = call->name,
                          .make = make_try,
                          .arg = call,
                          .most = call->most_tries,
                          .uploads = call->uploads};
    struct retry retry;

    return tries_run(&tries, &retry);
}

int call_run(struct call *call)
{
    if (!call->session && call->service->dialect->complete_url)
        call->service->dialect->complete_url(call);
    if (call->changes)
        call->idempotency = random_id_new();

    int64_t began = g_get_monotonic_time();
    int result = keep_trying(call);
    bool lost_race = result == -ESTALE || result == -EEXIST || result == -ENOTEMPTY;
    bool ordinary = result == -ECANCELED || result == -EMSGSIZE || result == call->if_missing ||
                    (call->changes && lost_race) ||
                    (call->deniable && result == -EACCES && call->failure.status == 403);

    meter_call(call->action, began);
    metrics.upload_steps += call->session;
    if (result < 0 && !ordinary && !call->quiet)
        log_call(SEVERITY_ERROR, call, "%s", call->failure.cause);
    g_string_free(g_steal_pointer(&call->url), TRUE);
    return result;
}
