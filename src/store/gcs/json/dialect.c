/* What every request to the JSON API carries, and what its replies mean. */
#include <errno.h>

#include "base/json.h"
#include "store/gcs/json/decode.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

static TASK_FN int get_token(struct service *service, char **token, GError **error)
{
    return auth_token(api_of_service(service)->auth, token, error);
}

static void reject_token(struct service *service, const char *token)
{
    auth_reject(api_of_service(service)->auth, token);
}

static void name_the_payer(struct call *call)
{
    if (!call->unbilled)
        url_param(call->url, "userProject", api_of_service(call->service)->billing_project);
}

static void sign(const struct call *call, struct http_request *request, const char *token)
{
    const char *quota_project = api_quota_project(api_of_service(call->service));

    if (token) {
        g_autofree char *bearer = g_strconcat("Bearer ", token, NULL);

        http_add_header(request, "Authorization", bearer);
    }
    if (quota_project && !call->unbilled)
        http_add_header(request, "X-Goog-User-Project", quota_project);
    if (call->changes)
        http_add_header(request, "X-Goog-Gcs-Idempotency-Token", call->idempotency.text);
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

static int read_refusal(const struct call *call, const struct http_request *request, char **message)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);
    const json_t *error = json_object_get(reply, "error");

    *message = g_strdup(json_string_at(error, "message"));
    /* A download's refusal need not be JSON, so these go by the text. */
    if (request->status == 400 &&
        api_meet_demand(api_of_service(call->service), request->reply->str))
        return -ERESTART;
    if (request->status == 412 && blames_policy(request->reply->str))
        return -EPERM;
    return call->changes ? result_of_change(call, request->status, error) : 0;
}

const struct dialect json_dialect = {
    .scheme = "gs",
    .body_type = "application/json; charset=UTF-8",
    .get_credential = get_token,
    .late_credential = "no access token came in time; check the network, or give --key-file",
    .reject_credential = reject_token,
    .complete_url = name_the_payer,
    .sign = sign,
    .read_refusal = read_refusal,
};

int take_object(struct call *call, const struct http_request *request, struct object **object)
{
    *object = decode_object(request->reply, call->service->prefix, call->name);
    return call_require_decoded(call, *object != NULL);
}

int accept_object(struct call *call, const struct http_request *request)
{
    return take_object(call, request, call->arg);
}
