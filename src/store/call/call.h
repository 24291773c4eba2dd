/* One call to a service over HTTP, in as many requests as it takes: credentials, retries, racing,
 * the meaning of a status, metering and logging. This room is the same for every back end, which
 * brings only a dialect (service.h). */
#pragma once

#include "base/random_id.h"
#include "store/call/service.h"

enum failure_source {
    FAILURE_NONE,
    FAILURE_CREDENTIALS,
    FAILURE_CONNECTION,
    FAILURE_ENDPOINT, /* a bad certificate or URL */
    FAILURE_STATUS,
    FAILURE_REPLY,
};

/* Why the latest failed try failed. */
struct call_failure {
    enum failure_source source;
    int status; /* with FAILURE_STATUS */
    bool anonymous;
    char cause[512];
};

struct call {
    struct service *service;
    const char *action; /* these two are for the log */
    const char *name;
    const char *method;
    GString *url;

    /* Adds headers, a body or a sink to each request. May be NULL. */
    void (*prepare)(struct call *call, struct http_request *request);
    /* Takes the result from a 2xx reply, or `also_success`. Returns 0, or what call_fail
     * returned. May be NULL. */
    int (*accept)(struct call *call, const struct http_request *request);
    void *arg;

    /* Optional. */
    struct latency *latency; /* to race stalled requests; only for calls that change nothing */
                             /* Before each try but the first. A failure is the call's. */
    TASK_FN int (*before_retry)(struct call *call);
    const char *body; /* of the dialect's `body_type` */
    size_t reply_limit;
    unsigned most_tries;
    int also_success; /* a status besides 2xx that goes to `accept` */
    int if_missing;   /* the result of a 404 that is an ordinary answer, and so is not logged */
    bool quiet;       /* the caller reports `failure` itself */
    bool changes;     /* it changes the bucket, so that losing a race is an ordinary answer too */
    bool deniable;    /* the caller reports -EACCES itself */
    bool shrinks;     /* the caller asks for less if the reply is too long, which gives -EMSGSIZE */
    bool uploads;     /* it carries a piece of an upload */
    bool unbilled;    /* it names no project to charge */
    bool session;     /* `url` is an upload's, and its own credential; -EPIPE if that is gone */

    /* Set by a sink or by `accept`, about the request in progress. */
    bool gained;    /* bytes arrived that the next request need not ask for */
    bool concluded; /* `accept` can judge, even if the reply is not whole */

    struct call_failure failure;
    bool in_doubt; /* a try may have taken effect without our hearing of it */
    struct random_id idempotency;
};

/* Frees `call->url`. Returns as store.h says, or as change.h does. */
TASK_FN int call_run(struct call *call);

/* For `accept`: records the cause and returns `result`. -EBADMSG has the call tried a few more
 * times before it fails with -EIO, and -EAGAIN for ever; any other result is final. */
int call_fail(struct call *call, int result, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* For `accept` too: fails a malformed reply. */
int call_require_decoded(struct call *call, bool decoded);
