/* Private to net/http/: one libcurl transfer made for a request. A raced request has two exchanges;
 * the first to get a reply claims the request, and only it writes the results. */
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "net/http/http.h"
#include "net/http/transfer.h"

struct http_private {
    char *method;
    char *url;
    struct curl_slist *headers;
    bool malformed;
    GArray *body; /* struct chunk */
    uint64_t body_length;
    GHashTable *reply_headers;

    /* Shared with the transfer threads. */
    _Atomic(struct exchange *) claimed_by;
    atomic_bool sink_is_late;   /* its memory is not there yet */
    atomic_size_t received;     /* bytes in the sink */
    _Atomic(int64_t) active_at; /* when bytes last moved */
};

/* A position in an array of iovecs or chunks. */
struct cursor {
    size_t index;
    size_t offset;
};

struct exchange {
    struct transfer transfer;
    struct http_request *request;
    int64_t started_at;

    /* The transfer thread's, until the transfer is done. */
    struct cursor sending;
    struct cursor receiving;
    size_t header_bytes;
    unsigned sends;
    int read_error; /* of a chunk of the body */
    bool in_body;
    bool too_long;
    char error[CURL_ERROR_SIZE];
};

/* Prepares `exchange->transfer` to be started. */
void exchange_init(struct exchange *exchange, struct http_request *request,
                   const struct http_config *config);
void exchange_clear(struct exchange *exchange);

/* The result of a finished exchange, as http_perform returns it. Fills `request->error`. */
int exchange_result(const struct exchange *exchange);
