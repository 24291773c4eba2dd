/* What the files of the gRPC client share.
 *
 * A channel has connections, each run by a task of its own (connection.c), which alone moves
 * bytes and so alone enters nghttp2's callbacks (session.c). Callers' tasks (stream.c)
 * queue frames, wake that task and wait.
 *
 * Only streams limit what the server may send. A connection is always read, so that a stream whose
 * reader is slow holds up no other. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "net/grpc/grpc.h"
#include "net/grpc/inbox.h"
#include "net/grpc/link.h"
#include "net/grpc/wire.h"

/* The most that a connection reads, or gathers to write, at a time. */
#define GRPC_BATCH (128 * KIB)

struct grpc_channel {
    struct grpc_config config;
    struct link_target target;
    struct grpc_credit credit;
    unsigned file_senders; /* streams that are sending from a file */
    GQueue connections;
    struct task_group tasks;
    uint8_t input[GRPC_BATCH]; /* for whichever connection is running */
};

struct grpc_connection {
    struct grpc_channel *channel;
    struct link link;
    nghttp2_session *session;
    GHashTable *streams; /* the calls that are not over, by id */
    GQueue abandoned;    /* those of them that have been freed, oldest first */
    GByteArray *output;
    size_t written;    /* of `output` */
    bool draining;     /* takes no new streams, and closes after its last */
    int64_t heard_at;  /* when the last byte came */
    int64_t pinged_at; /* 0 unless nothing has come since a ping */
    int64_t used_at;   /* when a stream last left */
};

struct grpc_stream {
    struct grpc_channel *channel;
    struct grpc_connection *connection; /* NULL once the call is over */
    int32_t id;
    struct grpc_headers headers;
    struct grpc_status status;
    int64_t moved_at;
    int64_t starved_since; /* when the last wait began, if it timed out; otherwise 0 */
    int64_t abandoned_at;  /* 0 until it is freed */

    const struct chunk *sending; /* none is in a file */
    uint64_t sent;               /* of `*sending` */
    uint64_t unsent;             /* of all the chunks */
    bool half_closed;
    struct waitq sender;

    struct inbox inbox;
    size_t unread; /* of the current message */
    size_t loan;
    struct waitq receiver;
};

/* channel.c: the connection that a new stream should use. */
struct grpc_connection *grpc_channel_pick(struct grpc_channel *channel);

/* connection.c: the connection joins the channel, and frees itself when it is done. */
struct grpc_connection *grpc_connection_start(struct grpc_channel *channel);
/* Has the frames that are queued sent. */
void grpc_connection_wake(struct grpc_connection *connection);

/* session.c */
nghttp2_session *grpc_session_new(struct grpc_connection *connection);
/* Returns the new stream's id, or an error of nghttp2's. */
int32_t grpc_session_request(struct grpc_connection *connection, const char *method,
                             const char *const *headers);

/* stream.c: ends a call that is not over, taking `status`, and frees it if it is abandoned.
 * `reset` tells the server, for a stream that HTTP/2 still holds open. */
void grpc_stream_end(struct grpc_stream *stream, struct grpc_status status, bool reset);
