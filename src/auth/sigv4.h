/* AWS Signature Version 4, in a request's headers. Pure. */
#pragma once

#include <glib.h>
#include <time.h>

/* A `payload_hash` that S3 takes for a body which is not hashed. */
#define SIGV4_UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"

struct aws_keys {
    const char *id;
    const char *secret;
    const char *session_token; /* NULL for long-term keys */
};

struct sigv4_request {
    const char *method;
    const char *url; /* as it is sent, escapes and all */
    /* Names and values in turn, ending in NULL; all are signed. Leave out those that sigv4_sign
     * adds. A name may come only once. May be NULL. */
    const char *const *headers;
    const char *payload_hash; /* from sigv4_hash; NULL for no body */
    const char *region;
    const char *service; /* "s3" has rules of its own: its paths are names, and are not tidied */
    time_t time;
};

/* SHA-256, in hexadecimal. Free it with g_free. */
char *sigv4_hash(const void *data, size_t length);

/* All the headers to send, as names and values in turn: the request's own, host, x-amz-date, any
 * x-amz-security-token, for S3 x-amz-content-sha256, and last Authorization. NULL if the URL is
 * malformed. Free it with g_strfreev. */
char **sigv4_sign(const struct sigv4_request *request, const struct aws_keys *keys);
