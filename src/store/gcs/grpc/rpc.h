/* One operation over gRPC, in as many tries as it takes: credentials, retries, redirects, the
 * meaning of a status, and logging. */
#pragma once

#include "net/grpc/grpc.h"
#include "store/call/retry.h"
#include "store/gcs/grpc/grpc.h"
#include "store/gcs/grpc/messages.h"

#define STORAGE_SERVICE "/google.storage.v2.Storage/"
#define CONTROL_SERVICE "/google.storage.control.v2.StorageControl/"

struct rpc {
    struct rapid *rapid;
    const char *action; /* these two are for the log */
    const char *name;

    /* Makes one try. Besides a final result it may give -EAGAIN if another is worth making,
     * -EBADMSG if a few more are, -EREMOTE after a redirect, or -EKEYREJECTED. */
    TASK_FN int (*attempt)(struct rpc *rpc);
    void *arg;
    const char *params; /* for the routing header of a unary call, as rpc_open's; may be NULL */
    bool unbilled;      /* it names no project to charge */
    bool uploads;       /* it carries a piece of an upload */
    bool quiet;         /* the caller reports a failure itself */
    bool unconditional; /* it sets no condition, so one that fails is the server's own */

    bool gained; /* set by a try that got further than those before it */

    char *token; /* for the try in progress */
    struct retry retry;
    enum grpc_code code; /* of the last status judged */
    char cause[512];
};

TASK_FN int rpc_run(struct rpc *rpc);

/* The rest are for `attempt`. `params` go before the bucket in the routing header, and `route` may
 * be NULL. */
struct grpc_stream *rpc_open(const struct rpc *rpc, const char *method, const char *params,
                             const struct route *route);

/* Records the cause and returns `result`. */
int rpc_fail(struct rpc *rpc, int result, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The result of a try whose stream has ended before its work was done. An object that is missing
 * or fails a condition is -ESTALE. */
int rpc_judge(struct rpc *rpc, const struct grpc_status *status);

TASK_FN int rpc_send(struct grpc_stream *stream, const ProtobufCMessage *message);

/* A whole unary call. `reply` points to a pointer to a message of `type`. */
TASK_FN int rpc_unary(struct rpc *rpc, const char *method, const ProtobufCMessage *request,
                      const ProtobufCMessageDescriptor *type, void *reply);
