/* One call of the JSON API, over as many requests as it takes: credentials, billing, retries, the
 * meaning of a status, and logging. */
#pragma once

#include "store/json/api.h"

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
    struct api *api;
    const char *action; /* these two are for the log */
    const char *name;
    const char *method;
    GString *url;

    /* Adds headers, a body or a sink to each request. May be NULL. */
    void (*prepare)(struct call *call, struct http_request *request);
    /* Takes the result from a 2xx reply. Returns 0, or what call_fail returned. */
    int (*accept)(struct call *call, const struct http_request *request);
    void *arg;

    /* Optional. */
    struct latency *latency; /* to race stalled requests; only for calls that change nothing */
    size_t reply_limit;
    unsigned most_tries;
    int if_missing; /* the result of a 404 that is an ordinary answer, and so is not logged */
    bool quiet;     /* the caller reports `failure` itself */

    /* Set by a sink, about the request in progress. */
    bool gained;    /* bytes arrived that the next request need not ask for */
    bool concluded; /* `accept` can judge, even if the reply is not whole */

    struct call_failure failure;
};

/* Frees `call->url`. Returns as store.h says, or -ESTALE if a precondition failed. */
TASK_FN int call_run(struct call *call);

/* For `accept`: records the cause and returns `result`. -EBADMSG has the call tried a few more
 * times before it fails with -EIO; any other result is final. */
int call_fail(struct call *call, int result, const char *format, ...) G_GNUC_PRINTF(3, 4);
