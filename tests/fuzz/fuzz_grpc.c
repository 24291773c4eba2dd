/* The input is what a server sends on an HTTP/2 connection that has two calls open. Its first byte
 * is the size of the pieces in which the rest arrives. No socket is used, and nothing waits. */
#include <errno.h>

#include "fuzz.h"
#include "net/grpc/state.h"
#include "store/gcs/grpc/messages.h"

#define CALLS 2

static bool send_frames(struct grpc_connection *connection)
{
    const uint8_t *frame;
    ssize_t length;

    while ((length = nghttp2_session_mem_send(connection->session, &frame)) > 0)
        continue;
    return length == 0;
}

static void feed(struct grpc_connection *connection, const uint8_t *data, size_t size, size_t piece)
{
    for (size_t at = 0; send_frames(connection) && at < size; at += piece)
        if (nghttp2_session_mem_recv(connection->session, data + at, MIN(piece, size - at)) < 0)
            return;
}

/* Returns how many bytes the messages of the call took. */
static size_t drain(struct grpc_stream *stream)
{
    size_t total = 0;
    GBytes *message;
    int result;

    while ((result = grpc_receive(stream, &message, 0)) == 0) {
        total += GRPC_PREFIX_SIZE + g_bytes_get_size(message);
        g_bytes_unref(message);
    }
    g_assert_true(result == -EPIPE || result == -ETIMEDOUT);
    grpc_stream_reset(stream);

    const struct grpc_status *status = grpc_stream_status(stream);

    g_assert_cmpuint(status->code, <=, GRPC_UNAUTHENTICATED);
    g_assert_true(g_utf8_validate(status->message, -1, NULL));
    /* A success needs the server's word. */
    g_assert_true(status->code != GRPC_OK || stream->headers.code);
    g_assert_true(!status_is_redirect(status) || status->code == GRPC_ABORTED);
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct grpc_channel channel = {.config = {.user_agent = "fuzz", .connections = 1},
                                          .target = {.host = "host", .authority = "host"},
                                          .credit.total = MIB};

    if (size == 0)
        return 0;

    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) output = g_byte_array_new();
    struct grpc_connection connection = {.channel = &channel, .streams = by_id, .output = output};
    struct grpc_stream *streams[CALLS];
    size_t received = 0;

    connection.session = grpc_session_new(&connection);
    for (size_t i = 0; i < CALLS; i++) {
        streams[i] = g_new(struct grpc_stream, 1);
        *streams[i] = (struct grpc_stream){&channel, &connection,
                                           grpc_session_request(&connection, "/a/B", NULL)};
        g_hash_table_insert(by_id, GINT_TO_POINTER(streams[i]->id), streams[i]);
    }
    feed(&connection, data + 1, size - 1, data[0] ?: size);
    for (size_t i = 0; i < CALLS; i++) {
        received += drain(streams[i]);
        grpc_stream_free(streams[i]);
    }
    nghttp2_session_del(connection.session);
    g_assert_cmpuint(received, <, size);
    g_assert_cmpuint(channel.credit.lent + channel.credit.borrowers, ==, 0);
    return 0;
}
