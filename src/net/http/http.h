/* HTTP/1.1 over kept-alive connections. Sockets and TLS run on transfer threads, which callers
 * cannot tell: everything here is called from tasks on the main loop.
 *
 * One call is one try. Retrying, and what a status means, are the caller's business. */
#pragma once

#include <sys/uio.h>

#include "base/auto.h"
#include "base/chunk.h"
#include "base/landing.h"
#include "base/task.h"

/* A longer reply fails with -EMSGSIZE, unless it goes to `sink` or `reply_limit` is set. */
#define HTTP_DEFAULT_REPLY_LIMIT (1 * MIB)
#define HTTP_DEFAULT_IDLE_TIMEOUT (30 * SECOND)

struct http_config {
    /* Further requests wait their turn. But queries, short changes, downloads and long uploads may
     * each have one whatever the others hold, unless `never_race` is set. */
    unsigned connections;
    unsigned threads;
    const char *user_agent;

    /* Optional. */
    const char *local_address; /* to connect from, unless a request has `bypass_proxy` */
    int64_t timeout;           /* for a whole request, which then fails with -EAGAIN */
    unsigned idle_connections; /* most to keep for reuse; at least `threads` */
    bool never_reuse;          /* keep none at all */
    bool never_race;           /* a twin would take one connection and one request more */
};

struct http_client;

/* Memory that receives the body of a 200 or 206 reply directly. */
struct http_sink {
    const struct iovec *iov;
    size_t count;
    size_t skip; /* bytes at the start of `iov` to leave alone */
    /* Called in the requesting task as bytes land, once `status` and the headers are readable.
     * Memory that it has been told is filled is never touched again. False abandons the request. */
    bool (*progress)(void *arg, size_t received);
    void *arg;
    /* If not NULL, `iov` need have only lengths until this returns 0. It is called as soon as the
     * request is on its way; meanwhile the body waits in the socket, and silence is not timed. */
    TASK_FN int (*await_memory)(void *memory_arg);
    void *memory_arg;
    struct landing *landing; /* for the blocks of `iov`; may be NULL */
};

struct http_request {
    /* Set by the caller, if the defaults do not suit. */
    int64_t idle_timeout;  /* fail after this long without a byte moving */
    int64_t stall_timeout; /* replaces `idle_timeout` once the reply has begun; 0 does not */
    int64_t race_after;    /* send a twin if no reply has begun by then; 0 never */
    size_t reply_limit;
    bool bypass_proxy;
    const char *unix_socket; /* connect to this path, whatever host the URL names */
    const struct http_sink *sink;

    /* Set by http_perform. */
    int status;
    unsigned sends;  /* more than one if it was raced, or repeated on a new connection */
    GString *reply;  /* the body, unless it went to `sink` */
    int64_t latency; /* until the reply began */
    char error[256]; /* why it failed; never holds the URL's path or query */

    struct http_private *private;
};

/* Trusts the authorities of net/trust.h. */
struct http_client *http_client_new(const struct http_config *config);
TASK_FN void http_client_free(struct http_client *client);

struct http_request *http_request_new(const char *method, const char *url);
void http_request_free(struct http_request *request);
DEFINE_AUTO(http_request, http_request_free)

/* A value with a line break makes http_perform fail with -EINVAL. */
void http_add_header(struct http_request *request, const char *name, const char *value);

/* Those that have been added, as names and values in turn. Free it with g_strfreev. */
char **http_request_headers(const struct http_request *request);
void http_request_set_url(struct http_request *request, const char *url);

/* These append to the body. The memory or file is borrowed until the request is freed. */
void http_add_body(struct http_request *request, const void *data, size_t length);
void http_add_chunk(struct http_request *request, struct chunk chunk);

/* Sends the request, once. Returns 0 if a whole reply came, whatever its status. Otherwise:
 *   -EAGAIN     the connection failed, was cut or went quiet; another try may work
 *   -EPROTO     no try will work: a bad certificate or URL
 *   -EMSGSIZE   the reply is longer than allowed
 *   -ECANCELED  the task was cancelled, or the sink abandoned the request
 *   -EIO        a chunk of the body could not be read
 *   -EINVAL     a header is malformed */
TASK_FN int http_perform(struct http_client *client, struct http_request *request);

/* All the headers of the reply, as the next function gives them, as names and values in turn and
 * then NULL. Free only the array, with g_free. */
const char **http_reply_headers(const struct http_request *request);

/* A header of the reply, by its name in lower case, or NULL. Repeats are joined by commas. */
const char *http_reply_header(const struct http_request *request, const char *name);
