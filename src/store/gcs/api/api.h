/* Private to store/: what every call to one bucket's JSON API shares. */
#pragma once

#include "base/log.h"
#include "store/call/latency.h"
#include "store/call/rate.h"
#include "store/store.h"

struct api {
    struct http_client *http;
    struct auth *auth;
    char *origin; /* what comes before /storage/v1 */
    char *bucket;
    char *prefix;
    char *billing_project;     /* may be NULL */
    const char *quota_project; /* the credentials', if there is no billing project; may be NULL */
    struct retry_rules retry;  /* these two bind gRPC too */
    struct rate requests;
    size_t heavy_entry; /* bytes an entry in recent pages, if that is too many for a full one */

    /* Kept apart, since a full page of a listing takes far longer than a lookup. */
    struct latency lookups;
    struct latency listings;
    struct latency reads;
};

void api_init(struct api *api, const struct store_config *config, struct http_client *http,
              struct auth *auth);
void api_clear(struct api *api);

/* Logs "ACTION gs://BUCKET/NAME: " and then the message. */
#define log_about(severity, api, action, name, format, ...)                                        \
    log_at(severity, "%s gs://%s/%s%s: " format, action, (api)->bucket, (api)->prefix, name,       \
           ##__VA_ARGS__)

/* Waits until `rate` allows `amount`. Returns 0 or -ECANCELED. */
TASK_FN int await_rate(struct rate *rate, double amount);
