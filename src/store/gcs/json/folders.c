#include "store/gcs/json/folders.h"

#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "net/grpc/status.h"
#include "store/call/call.h"
#include "store/call/retry.h"
#include "store/gcs/json/url.h"

static struct call folder_call(struct api *api, const char *action, const char *method,
                               const char *name)
{
    struct call call = {.service = api->service,
                        .action = action,
                        .name = name,
                        .method = method,
                        .url = url_new(api, ""),
                        .changes = !g_str_equal(method, "GET")};

    url_add_name(call.url, api, "folders", name);
    return call;
}

static int accept_folder(struct call *call, const struct http_request *request)
{
    g_autoptr(json_t) reply = json_parse_text(request->reply);

    *(bool *)call->arg = json_string_at(json_object_get(reply, "pendingRenameInfo"), "operationId");
    return 0;
}

int api_get_settled_folder(struct api *api, const char *name)
{
    struct call call = folder_call(api, "look up folder", "GET", name);
    bool renaming = false;

    call.accept = accept_folder;
    call.arg = &renaming;
    call.latency = &api->service->lookups;
    call.if_missing = -ENOENT;
    return call_run(&call) ?: renaming ? -EBUSY : 0;
}

int api_get_folder(struct api *api, const char *name)
{
    int result = api_get_settled_folder(api, name);

    return result == -EBUSY ? 0 : result;
}

int api_create_folder(struct api *api, const char *name)
{
    g_autofree char *full_name = g_strconcat(api->service->prefix, name, NULL);
    g_autoptr(json_t) body = json_pack("{ss}", "name", full_name);
    g_autofree char *json = json_dumps(body, JSON_COMPACT);
    struct call call = {.service = api->service,
                        .action = "create folder",
                        .name = name,
                        .method = "POST",
                        .url = g_string_append(url_new(api, ""), "/folders?recursive=true"),
                        .body = json,
                        .changes = true};
    int result = call_run(&call);

    /* A folder bears no mark of its maker, so after a lost reply it counts as ours. */
    if (result == -EEXIST)
        return call.in_doubt ? 0 : -ESTALE;
    return result;
}

int api_delete_folder(struct api *api, const char *name)
{
    struct call call = folder_call(api, "delete folder", "DELETE", name);

    call.if_missing = -ENOENT;

    int result = call_run(&call);

    return result == -ENOENT && call.in_doubt ? 0 : result;
}

struct operation {
    char *id;
    bool done;
    int result;
};

/* Failures of an operation are gRPC codes. */
static int result_of_code(json_int_t code)
{
    switch (code) {
    case GRPC_NOT_FOUND:
    case GRPC_FAILED_PRECONDITION:
        return -ESTALE;
    case GRPC_ALREADY_EXISTS:
        return -EEXIST;
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNAUTHENTICATED:
        return -EACCES;
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_ABORTED:
    case GRPC_INTERNAL:
    case GRPC_UNAVAILABLE:
        return -EAGAIN;
    default:
        return -EIO;
    }
}

static int accept_operation(struct call *call, const struct http_request *request)
{
    struct operation *operation = call->arg;
    g_autoptr(json_t) reply = json_parse_text(request->reply);
    const json_t *error = json_object_get(reply, "error");
    const char *id = strrchr(json_string_at(reply, "name") ?: "", '/');

    operation->done = json_is_true(json_object_get(reply, "done"));
    if (!operation->done && !id)
        return call_require_decoded(call, false);
    if (!operation->done && !operation->id)
        operation->id = g_uri_escape_string(id + 1, NULL, FALSE);
    if (operation->done && error) {
        operation->result = result_of_code(json_integer_value(json_object_get(error, "code")));
        log_warning("Renaming the folder %s failed: %s", call->name,
                    json_string_at(error, "message") ?: "the server gave no reason");
    }
    return 0;
}

static TASK_FN int poll_operation(struct api *api, const char *name, struct operation *operation)
{
    struct call call = {.service = api->service,
                        .action = "follow the renaming of",
                        .name = name,
                        .method = "GET",
                        .url = url_new(api, ""),
                        .accept = accept_operation,
                        .arg = operation,
                        .latency = &api->service->lookups,
                        .unbilled = true,
                        .quiet = true};

    g_string_append_printf(call.url, "/operations/%s", operation->id);

    int result = call_run(&call);

    if (result == 0 || result == -ECANCELED)
        return result;
    log_about(SEVERITY_DEBUG, api->service, call.action, name, "%s", call.failure.cause);
    return -EINPROGRESS;
}

/* Sets `in_doubt` if a request whose reply was lost may have made the rename. */
static TASK_FN int rename_once(struct api *api, const char *from, const char *to, bool *in_doubt)
{
    struct operation operation = {0};
    struct call call = folder_call(api, "rename folder", "POST", from);

    call.accept = accept_operation;
    call.arg = &operation;
    call.if_missing = -ESTALE;
    call.unbilled = true; /* long-running operations refuse a project to charge */
    url_add_name(call.url, api, "renameTo/folders", to);

    int result = call_run(&call);

    for (int64_t pause = FIRST_POLL; result == 0 && !operation.done;
         pause = MIN(2 * pause, SLOWEST_POLL))
        result = task_sleep(pause) ?: poll_operation(api, from, &operation);
    *in_doubt |= call.in_doubt;
    g_free(operation.id);
    return result ?: operation.result;
}

int api_rename_folder(struct api *api, const char *from, const char *to)
{
    struct retry retry = {.rules = api->service->retry};
    bool in_doubt = false;
    int result;

    while ((result = rename_once(api, from, to, &in_doubt)) == -EAGAIN) {
        int64_t pause = retry_pause(&retry, SETBACK_TRANSIENT, g_random_double());

        if (pause == RETRY_GIVE_UP) {
            result = -EIO;
            break;
        }
        if (task_sleep(pause) < 0)
            return -ECANCELED;
    }
    if (result < 0 && in_doubt && api_get_folder(api, from) == -ENOENT &&
        api_get_folder(api, to) == 0)
        return 0;
    return result;
}
