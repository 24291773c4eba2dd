#include "store/call/call.h"

#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "store/call/meter.h"
#include "store/call/retry.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/url.h"

/* Besides final results, a try gives -EAGAIN if it is worth repeating, -EBADMSG for a bad reply,
 * or -EKEYREJECTED if the server refused its token. */

#define log_call(severity, call, ...)                                                              \
    log_about(severity, (call)->api, (call)->action, (call)->name, __VA_ARGS__)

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

int call_take_object(struct call *call, const struct http_request *request, struct object **object)
{
    *object = decode_object(request->reply, call->api->prefix, call->name);
    return call_require_decoded(call, *object != NULL);
}

int call_accept_object(struct call *call, const struct http_request *request)
{
    return call_take_object(call, request, call->arg);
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

/* Only the message tells the conflicts of folders from two changes of one object at once. */
static int result_of_conflict(const char *message)
{
    if (strstr(message, "already exists"))
        return -EEXIST;
    if (strstr(message, "is not empty"))
        return -ENOTEMPTY;
    return strstr(message, "parent folder does not exist") ? -ESTALE : -EBADMSG;
}

/* What a refusal means when only a change can meet it, or 0. */
static int result_of_change(const struct call *call, int status, const json_t *error)
{
    const char *reason =
        json_string_at(json_array_get(json_object_get(error, "errors"), 0), "reason") ?: "";
    bool damaged = status == 400 && strcasestr(json_string_at(error, "message") ?: "", "crc32c");

    if (call->session && (damaged || status == 404 || status == 410 || status == 499))
        return -EPIPE;
    if (damaged)
        return -EBADMSG;
    if (status == 403 && (g_str_equal(reason, "retentionPolicyNotMet") ||
                          g_str_equal(reason, "objectUnderActiveHold")))
        return -EPERM;
    return status == 409 ? result_of_conflict(json_string_at(error, "message") ?: "") : 0;
}

static int judge_refusal(struct call *call, const struct http_request *request, bool anonymous)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);
    const json_t *error = json_object_get(reply, "error");
    const char *message = json_string_at(error, "message");
    int result = call->changes ? result_of_change(call, request->status, error) : 0;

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
    bool success = request->status / 100 == 2 || (call->session && request->status == 308);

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

static struct http_request *build_request(struct call *call, const char *token, unsigned failures)
{
    struct http_request *request = http_request_new(call->method, call->url->str);

    if (token) {
        g_autofree char *bearer = g_strconcat("Bearer ", token, NULL);

        http_add_header(request, "Authorization", bearer);
    }
    if (call->api->quota_project)
        http_add_header(request, "X-Goog-User-Project", call->api->quota_project);
    if (call->changes)
        http_add_header(request, "X-Goog-Gcs-Idempotency-Token", call->idempotency.text);
    if (call->json) {
        http_add_header(request, "Content-Type", "application/json; charset=UTF-8");
        http_add_body(request, call->json, strlen(call->json));
    }
    if (call->reply_limit)
        request->reply_limit = call->reply_limit;
    if (call->uploads)
        request->idle_timeout = call->api->retry.upload_silence;
    if (call->latency) {
        request->race_after = latency_race_delay(call->latency);
        request->stall_timeout = latency_stall_timeout(call->latency, failures);
        /* Until a reply begins the twin is the remedy, and a slow server must get its time. */
        request->idle_timeout = 4 * request->stall_timeout;
    }
    call->gained = call->concluded = false;
    if (call->prepare)
        call->prepare(call, request);
    return request;
}

static void note_try(struct call *call, const struct http_request *request, int sent, int result)
{
    bool refused = request->status / 100 == 4 && request->status != 408;

    call->in_doubt |= request->sends > 1 || (request->sends == 1 && result < 0 && !refused);
    /* The server may answer a repeated token as it did before, which helps only if we missed that
     * answer. */
    if (sent == 0 && result < 0)
        call->idempotency = random_id_new();
}

static TASK_FN int try_with_token(struct call *call, const char *token, unsigned failures)
{
    if (await_rate(&call->api->requests, 1) < 0)
        return -ECANCELED;

    AUTO(http_request) request = build_request(call, token, failures);
    int64_t began = g_get_monotonic_time();
    int sent = http_perform(call->api->http, request);

    log_call(SEVERITY_TRACE, call, "status %d after %.1f ms%s%s", request->status,
             (double)(g_get_monotonic_time() - began) / MILLISECOND, sent < 0 ? ", " : "",
             sent == -ECANCELED ? "abandoned" : request->error);
    if (request->sends > 1 && request->race_after > 0 && request->latency >= request->race_after)
        metrics.retries[RETRY_CAUSE_STALLED_READ_REQUEST]++;
    if (call->latency && request->status > 0 && !retry_is_transient_status(request->status))
        latency_record(call->latency, request->latency);

    int result = judge(call, request, sent, !token);

    if (call->changes)
        note_try(call, request, sent, result);
    return result;
}

static TASK_FN int try_once(struct call *call, unsigned failures)
{
    g_autofree char *token = NULL;
    g_autoptr(GError) error = NULL;
    int result = auth_token(call->api->auth, &token, &error);

    if (result == -ECANCELED && call->failure.source == FAILURE_NONE)
        return fail_from(call, FAILURE_CREDENTIALS, result,
                         "no access token came in time; check the network, or give --key-file");
    if (result == -ECANCELED)
        return result;
    if (result < 0)
        return fail_from(call, FAILURE_CREDENTIALS, result, error->message);
    result = try_with_token(call, token, failures);
    if (result == -EKEYREJECTED)
        auth_reject(call->api->auth, token);
    return result;
}

/* A token can be revoked before its time, so one refusal earns a new one. */
static TASK_FN int try_authorized(struct call *call, unsigned failures)
{
    int result = call->session ? try_with_token(call, NULL, failures) : try_once(call, failures);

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

static TASK_FN int keep_trying(struct call *call)
{
    const struct call_failure *failure = &call->failure;
    struct retry retry = {.rules = call->api->retry};

    for (unsigned tries = 1;; tries++) {
        enum failure_source last_source = failure->source;
        int last_status = failure->status;
        int result = try_authorized(call, retry.failures);

        if (result != -EAGAIN && result != -EBADMSG)
            return result;

        enum setback setback = setback_of(call, result);
        int64_t pause = retry_pause(&retry, setback, g_random_double());
        bool is_news = setback == SETBACK_TOO_SOON
                           ? retry.too_soon == RETRY_PACED_TRIES + 2
                           : failure->source != last_source || failure->status != last_status;

        if (pause == RETRY_GIVE_UP || tries == call->most_tries)
            return -EIO;
        if (call->uploads && retry_is_overdue(&retry, g_get_monotonic_time(), pause))
            return -EIO;
        if (!call->quiet && is_news)
            log_call(SEVERITY_WARNING, call, "%s; trying again", failure->cause);
        metrics.retries[RETRY_CAUSE_OTHER_ERRORS]++;
        if (pause > 0 && task_sleep(pause) < 0)
            return -ECANCELED;
    }
}

int call_run(struct call *call)
{
    if (!call->session)
        url_param(call->url, "userProject", call->api->billing_project);
    if (call->changes)
        call->idempotency = random_id_new();

    int64_t began = g_get_monotonic_time();
    int result = keep_trying(call);
    bool lost_race = result == -ESTALE || result == -EEXIST || result == -ENOTEMPTY;
    bool ordinary = result == -ECANCELED || result == -EMSGSIZE || result == call->if_missing ||
                    (call->changes && lost_race);

    meter_call(call->action, began);
    if (result < 0 && !ordinary && !call->quiet)
        log_call(SEVERITY_ERROR, call, "%s", call->failure.cause);
    g_string_free(g_steal_pointer(&call->url), TRUE);
    return result;
}
