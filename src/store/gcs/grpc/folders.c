/* The calls on folders, for a Rapid bucket that refuses them over the JSON API. */
#include <errno.h>

#include "store/gcs/grpc/rpc.h"
#include "store/gcs/json/folders.h"

struct folder_call {
    const char *method;
    const ProtobufCMessage *request;
    char **request_id;  /* the request's field, if it has one */
    const char *params; /* for the routing header */
    int if_missing;
    int if_exists;
    int if_unmet; /* a precondition */

    bool in_doubt;        /* a try may have taken effect without our hearing of it */
    Pb__Operation *reply; /* only for a call that `is_operation`; the caller frees it */
    bool is_operation;
    bool is_poll;
    bool is_lookup;
    bool renaming; /* what a lookup found, or a rename that could not be followed */
};

static int result_of_code(const struct folder_call *call, int code)
{
    if (code == GRPC_NOT_FOUND)
        return call->if_missing;
    return code == GRPC_ALREADY_EXISTS ? call->if_exists : call->if_unmet;
}

static TASK_FN int try_looking_up(struct rpc *rpc)
{
    struct folder_call *call = rpc->arg;
    AUTO_MESSAGE(Pb__Folder) folder = NULL;
    int result = rpc_unary(rpc, call->method, call->request, &pb__folder__descriptor, &folder);

    call->renaming = result == 0 && folder->pending_rename_info;
    return result;
}

static TASK_FN int try_calling(struct rpc *rpc)
{
    struct folder_call *call = rpc->arg;
    AUTO_MESSAGE(Pb__Empty) ignored = NULL;
    int result =
        call->is_operation
            ? rpc_unary(rpc, call->method, call->request, &pb__operation__descriptor, &call->reply)
            : rpc_unary(rpc, call->method, call->request, &pb__empty__descriptor, &ignored);

    call->in_doubt |= result == -EAGAIN || result == -EBADMSG;
    return result;
}

static TASK_FN int run(struct rapid *rapid, const char *action, const char *name,
                       struct folder_call *call)
{
    g_autofree char *id = g_uuid_string_random();
    struct rpc rpc = {rapid,
                      action,
                      name,
                      call->is_lookup ? try_looking_up : try_calling,
                      call,
                      .params = call->params,
                      .quiet = call->is_poll};

    /* Over gRPC, long-running operations do not support a project to charge. */
    rpc.unbilled = call->is_operation;
    /* The same in every try, so that the server can tell a repeat from a new change. */
    if (call->request_id)
        *call->request_id = id;

    int result = rpc_run(&rpc);

    rapid->refuses_json_folders |= result == 0 || result == -ESTALE;
    return result == -ESTALE ? result_of_code(call, rpc.code) ?: result : result;
}

static char *resource_name(const struct rapid *rapid, const char *name)
{
    return g_strconcat(rapid->bucket, "/folders/", rapid->api->service->prefix, name, NULL);
}

static TASK_FN int run_on_name(struct rapid *rapid, const char *action, const char *name,
                               struct folder_call *call)
{
    g_autofree char *resource = resource_name(rapid, name);
    Pb__FolderRequest request = PB__FOLDER_REQUEST__INIT;
    struct folder_call copy = *call;

    request.name = resource;
    copy.request = &request.base;
    copy.request_id = &request.request_id;

    int result = run(rapid, action, name, &copy);

    call->in_doubt = copy.in_doubt;
    call->renaming = copy.renaming;
    return result;
}

int rapid_get_settled_folder(struct rapid *rapid, const char *name)
{
    struct folder_call call = {CONTROL_SERVICE "GetFolder", .if_missing = -ENOENT,
                               .is_lookup = true};

    return run_on_name(rapid, "look up folder", name, &call) ?: call.renaming ? -EBUSY : 0;
}

int rapid_get_folder(struct rapid *rapid, const char *name)
{
    int result = rapid_get_settled_folder(rapid, name);

    return result == -EBUSY ? 0 : result;
}

int rapid_delete_folder(struct rapid *rapid, const char *name)
{
    struct folder_call call = {CONTROL_SERVICE "DeleteFolder", .if_missing = -ENOENT,
                               .if_unmet = -ENOTEMPTY};
    int result = run_on_name(rapid, "delete folder", name, &call);

    return result == -ENOENT && call.in_doubt ? 0 : result;
}

int rapid_create_folder(struct rapid *rapid, const char *name)
{
    g_autofree char *id = g_strconcat(rapid->api->service->prefix, name, NULL);
    Pb__CreateFolderRequest request = PB__CREATE_FOLDER_REQUEST__INIT;
    Pb__Empty folder = PB__EMPTY__INIT;
    struct folder_call call = {CONTROL_SERVICE "CreateFolder", &request.base, &request.request_id,
                               .if_exists = -EEXIST};

    request.parent = rapid->bucket;
    request.folder = &folder;
    request.folder_id = id;
    MESSAGE_SET(request, recursive, true);

    int result = run(rapid, "create folder", name, &call);

    return result != -EEXIST ? result : call.in_doubt ? 0 : -ESTALE;
}

/* Leaves the operation in `call->reply`, finished unless `call->renaming`. */
static TASK_FN int follow(struct rapid *rapid, const char *name, struct folder_call *call)
{
    g_autofree char *id = g_strdup(call->reply->name ?: "");
    g_autofree char *escaped = g_uri_escape_string(id, NULL, FALSE);
    g_autofree char *params = g_strconcat("name=", escaped, "&", NULL);
    Pb__OperationRequest request = PB__OPERATION_REQUEST__INIT;
    struct folder_call poll = {"/google.longrunning.Operations/GetOperation", &request.base,
                               .params = params, .is_operation = true, .is_poll = true};

    request.name = id;
    for (int64_t pause = FIRST_POLL; !call->reply->done; pause = MIN(2 * pause, SLOWEST_POLL)) {
        int result = task_sleep(pause) ?: run(rapid, "follow the renaming of", name, &poll);

        if (result < 0) {
            call->renaming = result != -ECANCELED;
            return call->renaming ? 0 : result;
        }
        message_auto_free(&call->reply);
        call->reply = g_steal_pointer(&poll.reply);
    }
    return 0;
}

/* The failure of an operation comes inside a reply, and is retried like that of a call. */
static TASK_FN int try_renaming(struct rpc *rpc)
{
    struct folder_call *call = rpc->arg;
    int result =
        run(rpc->rapid, rpc->action, rpc->name, call) ?: follow(rpc->rapid, rpc->name, call);
    AUTO_MESSAGE(Pb__Operation) operation = g_steal_pointer(&call->reply);

    if (result < 0 || !operation->error)
        return rpc_fail(rpc, result, "the rename was not made");
    result = rpc_judge(rpc, &(struct grpc_status){.code = operation->error->code,
                                                  .message = operation->error->message ?: ""});
    return result == -ESTALE ? result_of_code(call, rpc->code) ?: result : result;
}

int rapid_rename_folder(struct rapid *rapid, const char *from, const char *to)
{
    g_autofree char *source = resource_name(rapid, from);
    g_autofree char *destination = g_strconcat(rapid->api->service->prefix, to, NULL);
    Pb__RenameFolderRequest request = PB__RENAME_FOLDER_REQUEST__INIT;
    struct folder_call call = {CONTROL_SERVICE "RenameFolder", &request.base, &request.request_id,
                               .if_exists = -EEXIST, .is_operation = true};
    struct rpc rpc = {rapid, "rename folder", from, try_renaming, &call};

    request.name = source;
    request.destination = destination;

    int result = rpc_run(&rpc);

    if (call.renaming)
        return -EINPROGRESS;
    if (result < 0 && call.in_doubt && rapid_get_folder(rapid, from) == -ENOENT &&
        rapid_get_folder(rapid, to) == 0)
        return 0;
    return result;
}
