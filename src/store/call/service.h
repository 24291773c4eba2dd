/* What every call to one bucket shares, and what sets one kind of service apart from another. */
#pragma once

#include "base/log.h"
#include "net/http/http.h"
#include "store/call/latency.h"
#include "store/call/rate.h"
#include "store/call/retry.h"

struct call;
struct service;

/* How a kind of service wants its requests signed, and how it says no. */
struct dialect {
    const char *scheme;    /* of an object's URI, such as "gs" */
    const char *body_type; /* the content type of a call's `body` */

    /* Gives the secret for one try, to free with g_free, or NULL for anonymous access. Fails as
     * auth_token does. */
    TASK_FN int (*get_credential)(struct service *service, char **credential, GError **error);
    /* What to tell a user for whom that took too long. */
    const char *late_credential;
    /* Says that the server refused `credential`, so that the next try gets another. */
    void (*reject_credential)(struct service *service, const char *credential);

    /* Adds to the URL of a call that is no `session`, once, what all calls carry. May be NULL. */
    void (*complete_url)(struct call *call);
    /* The last thing done to a request, afresh for each try. `credential` may be NULL. */
    void (*sign)(const struct call *call, struct http_request *request, const char *credential);

    /* Reads a reply that is no success. Returns what it means for a try, or 0 if the status says
     * it all. -ERESTART earns one more try at once, which `sign` will treat differently. `message`
     * gets the server's words, to free with g_free, or NULL. */
    int (*read_refusal)(const struct call *call, const struct http_request *request,
                        char **message);
};

struct service {
    const struct dialect *dialect;
    struct http_client *http;
    char *bucket;
    char *prefix;
    struct retry_rules retry; /* these two bind calls over gRPC too */
    struct rate requests;

    /* Kept apart, since a full page of a listing takes far longer than a lookup. */
    struct latency lookups;
    struct latency listings;
    struct latency reads;
};

/* Logs "ACTION SCHEME://BUCKET/NAME: " and then the message. */
#define log_about(severity, service, action, name, format, ...)                                    \
    log_at(severity, "%s %s://%s/%s%s: " format, action, (service)->dialect->scheme,               \
           (service)->bucket, (service)->prefix, name, ##__VA_ARGS__)

/* Waits until `rate` allows `amount`. Returns 0 or -ECANCELED. */
TASK_FN int await_rate(struct rate *rate, double amount);
