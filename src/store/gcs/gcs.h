/* The back end for Google Cloud Storage. Nothing else knows of generations, composing or zones.
 *
 * The files here fill in the store's operations, and send each one way or the other: json/ speaks
 * the JSON API, and grpc/ does what a Rapid bucket offers only over gRPC. api/ is what those two
 * share. */
#pragma once

#include "auth/auth.h"
#include "store/store.h"

struct gcs_config {
    const char *billing_project; /* may be NULL */
    const char *grpc_endpoint;   /* NULL for the origin of the store's endpoint */
    unsigned connections;        /* how many transfers there is memory for */
    bool assume_flat;            /* never ask what kind of bucket it is */
    bool finalize;               /* leave no file's object open to appends */

    /* Optional. */
    const char *user_agent; /* these two are for gRPC; the HTTP client has its own */
    const char *local_address;
    bool managed_folders; /* listings include the empty ones */
};

/* Copies both configs and sends nothing. `http` and `auth` must outlive the store. The endpoint may
 * end in /storage/v1/. */
struct store *gcs_store_new(const struct store_config *config, const struct gcs_config *gcs_config,
                            struct http_client *http, struct auth *auth);
