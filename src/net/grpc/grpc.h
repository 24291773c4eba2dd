/* gRPC calls over HTTP/2, for tasks on the main loop. Messages are plain bytes here.
 *
 * One call is one try. Retrying, and what a status means, are the caller's business. Every
 * function that waits returns 0 or:
 *   -EPIPE      the call is over, well or badly: grpc_stream_status says how
 *   -ETIMEDOUT  no byte of this stream moved for `timeout`, which may be FOREVER
 *   -ECANCELED  the task was cancelled
 * Any failure ends the call and sets its status, except where grpc_receive_begin says otherwise. */
#pragma once

#include <sys/uio.h>

#include "base/auto.h"
#include "base/chunk.h"
#include "base/task.h"
#include "net/grpc/status.h"

/* A longer message from the server ends the call with a permanent GRPC_RESOURCE_EXHAUSTED. */
#define GRPC_MESSAGE_LIMIT (4 * MIB)
/* What each open stream may hold unread, on top of `buffer_bytes`. */
#define GRPC_STREAM_WINDOW (64 * KIB)

struct grpc_config {
    const char *url; /* https://host[:port], or http:// for cleartext HTTP/2 */
    const char *user_agent;
    unsigned connections; /* streams are spread over this many */
    size_t buffer_bytes;  /* shared by all streams, for bytes that have come and are not yet read */

    /* 0 gives the default. */
    const char *local_address; /* to connect from */
    int64_t ping_after;        /* of silence on a connection that has streams */
    int64_t ping_timeout;      /* also bounds connecting */
    int64_t idle_timeout;      /* closes a connection that has no streams */
};

struct grpc_channel;
struct grpc_stream;

/* Connects only once there is a call, so a bad URL shows as a `permanent` status. Trusts the
 * authorities of net/trust.h. Copies `config`. */
struct grpc_channel *grpc_channel_new(const struct grpc_config *config);
/* Every stream must have been freed. */
TASK_FN void grpc_channel_free(struct grpc_channel *channel);

/* Starts a call of `method`, "/package.Service/Method". `headers` is NULL, or lower-case names and
 * values in turn and then NULL; it is copied. Never fails or waits: trouble shows later.
 *
 * One task at a time may send, while one other receives. */
struct grpc_stream *grpc_stream_open(struct grpc_channel *channel, const char *method,
                                     const char *const *headers);

/* Ends the call with GRPC_CANCELLED unless it is over, and drops what is unread. Tasks that wait
 * on it get -EPIPE. */
void grpc_stream_reset(struct grpc_stream *stream);

/* Resets the call, though a half-close is still delivered first. No task may be using it. */
void grpc_stream_free(struct grpc_stream *stream);
DEFINE_AUTO(grpc_stream, grpc_stream_free)

/* NULL until the call is over; then valid until the stream is freed. Messages that came before the
 * end can still be received, and if the last is cut short, GRPC_OK turns into GRPC_INTERNAL. */
const struct grpc_status *grpc_stream_status(const struct grpc_stream *stream);

/* Sends the chunks as one message, and returns once it needs them no more. Also fails with -EIO,
 * if a file cannot be read. */
TASK_FN int grpc_send(struct grpc_stream *stream, const struct chunk *chunks, size_t count,
                      int64_t timeout);

/* Half-closes: tells the server that no more messages will come. */
void grpc_send_end(struct grpc_stream *stream);

/* Waits for the next message and gives its length. All of it must be read before the next begins.
 * After -ETIMEDOUT or -ECANCELED the call goes on, and this may be called again. */
TASK_FN int grpc_receive_begin(struct grpc_stream *stream, size_t *length, int64_t timeout);

/* Fill the memory with the next bytes of the message, or end the call with GRPC_INTERNAL if it has
 * too few. Bytes that come during the wait land there directly, so long reads are the cheapest. */
TASK_FN int grpc_readv(struct grpc_stream *stream, const struct iovec *iov, size_t count,
                       int64_t timeout);
TASK_FN int grpc_read(struct grpc_stream *stream, void *buffer, size_t length, int64_t timeout);

/* Begins a message and reads all of it onto the heap: for those known to be small. */
TASK_FN int grpc_receive(struct grpc_stream *stream, GBytes **message, int64_t timeout);

/* A whole unary call on a new stream. Returns 0 only with one `reply` and GRPC_OK. After any
 * failure the call is over, and its status is not GRPC_OK. */
TASK_FN int grpc_unary(struct grpc_stream *stream, const void *request, size_t length,
                       GBytes **reply, int64_t timeout);
