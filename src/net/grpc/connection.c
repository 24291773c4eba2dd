/* The task that runs one connection: it moves bytes between nghttp2 and the link, and keeps time.
 */
#include <errno.h>

#include "base/log.h"
#include "net/grpc/state.h"

/* How long a freed stream that was half-closed is given to end by itself. */
#define LINGER (2 * SECOND)
/* What is moved each way before other tasks get a turn. */
#define BATCHES_PER_TURN 2

void grpc_connection_wake(struct grpc_connection *connection)
{
    waitq_wake_all(&connection->link.ready);
}

static int fail(struct grpc_connection *connection, const char *reason)
{
    g_strlcpy(connection->link.error, reason, sizeof connection->link.error);
    return -EAGAIN;
}

/* Returns 1 if there may be more to read, 0 if not, or a negative errno. */
static int read_some(struct grpc_connection *connection)
{
    uint8_t *input = connection->channel->input;

    for (size_t total = 0; total < BATCHES_PER_TURN * GRPC_BATCH;) {
        ssize_t length = link_read(&connection->link, input, GRPC_BATCH);

        if (length <= 0)
            return (int)length;
        total += length;
        connection->heard_at = g_get_monotonic_time();
        connection->pinged_at = 0;

        ssize_t result = nghttp2_session_mem_recv(connection->session, input, length);

        if (result < 0)
            return fail(connection, nghttp2_strerror((int)result));
    }
    return 1;
}

static int gather_output(struct grpc_connection *connection)
{
    g_byte_array_set_size(connection->output, 0);
    connection->written = 0;
    while (connection->output->len < GRPC_BATCH) {
        const uint8_t *frame;
        ssize_t length = nghttp2_session_mem_send(connection->session, &frame);

        if (length <= 0)
            return length < 0 ? fail(connection, nghttp2_strerror((int)length)) : 0;
        g_byte_array_append(connection->output, frame, length);
    }
    return 0;
}

/* Returns 1 if more could be written at once, 0 if not, or a negative errno. */
static int write_some(struct grpc_connection *connection)
{
    GByteArray *output = connection->output;

    for (size_t total = 0; total < BATCHES_PER_TURN * GRPC_BATCH;) {
        if (connection->written == output->len && gather_output(connection) < 0)
            return -EAGAIN;
        if (output->len == 0)
            return 0;

        ssize_t length = link_write(&connection->link, output->data + connection->written,
                                    output->len - connection->written);

        if (length <= 0)
            return (int)length;
        connection->written += length;
        total += length;
    }
    return 1;
}

/* Returns when it next has something to do. */
static int64_t reset_abandoned(struct grpc_connection *connection, int64_t now)
{
    struct grpc_stream *oldest;

    while ((oldest = g_queue_peek_head(&connection->abandoned))) {
        if (now < oldest->abandoned_at + LINGER)
            return oldest->abandoned_at + LINGER;
        grpc_stream_end(oldest, grpc_status_make(GRPC_CANCELLED, "abandoned"), true);
    }
    return FOREVER;
}

/* Pings if that is due. Returns when to look again; if that is not after `now`, the connection has
 * been idle or silent for too long. */
static int64_t keep_alive(struct grpc_connection *connection, int64_t now)
{
    const struct grpc_config *config = &connection->channel->config;

    if (g_hash_table_size(connection->streams) == 0)
        return connection->draining ? now : connection->used_at + config->idle_timeout;
    if (now < connection->heard_at + config->ping_after)
        return connection->heard_at + config->ping_after;
    if (!connection->pinged_at) {
        nghttp2_submit_ping(connection->session, NGHTTP2_FLAG_NONE, NULL);
        connection->pinged_at = now;
    }
    return connection->pinged_at + config->ping_timeout;
}

/* Returns 0 once the connection is no longer needed, or a negative errno. */
static TASK_FN int serve(struct grpc_connection *connection)
{
    nghttp2_session *session = connection->session;

    connection->heard_at = g_get_monotonic_time();
    for (;;) {
        int more_in = read_some(connection);

        if (more_in < 0)
            return more_in;

        int64_t now = g_get_monotonic_time();
        int64_t reset_at = reset_abandoned(connection, now);
        int64_t look_at = keep_alive(connection, now);

        if (look_at <= now && g_hash_table_size(connection->streams) > 0)
            return fail(connection, "the server does not answer pings");
        if (look_at <= now || task_cancelled())
            return 0;

        int more_out = write_some(connection);

        if (more_out < 0)
            return more_out;
        if (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session))
            return fail(connection, "the server ended HTTP/2, or does not speak it");
        link_wait(&connection->link, more_in || more_out ? 0 : MIN(reset_at, look_at) - now);
    }
}

/* Sends what is queued and then GOAWAY, as far as the socket takes them at once. */
static void say_goodbye(struct grpc_connection *connection)
{
    if (write_some(connection) < 0)
        return;
    nghttp2_session_terminate_session(connection->session, NGHTTP2_NO_ERROR);
    write_some(connection);
}

static void fail_streams(struct grpc_connection *connection, bool permanent)
{
    g_autoptr(GList) streams = g_hash_table_get_values(connection->streams);

    for (GList *link = streams; link; link = link->next) {
        struct grpc_status status =
            grpc_status_make(GRPC_UNAVAILABLE, "%s", connection->link.error);

        status.permanent = permanent;
        grpc_stream_end(link->data, status, false);
    }
}

static TASK_FN int run(void *arg)
{
    struct grpc_connection *connection = arg;
    struct grpc_channel *channel = connection->channel;
    int result = link_open(&connection->link, &channel->target, channel->config.ping_timeout)
                     ?: serve(connection);

    if (result == 0)
        say_goodbye(connection);
    else
        log_debug("gRPC connection to %s: %s", channel->target.authority, connection->link.error);
    g_queue_remove(&channel->connections, connection);
    fail_streams(connection, result == -EPROTO);
    nghttp2_session_del(connection->session);
    link_close(&connection->link);
    g_hash_table_unref(connection->streams);
    g_byte_array_unref(connection->output);
    g_free(connection);
    return 0;
}

struct grpc_connection *grpc_connection_start(struct grpc_channel *channel)
{
    struct grpc_connection *connection = g_new0(struct grpc_connection, 1);

    connection->channel = channel;
    connection->streams = g_hash_table_new(NULL, NULL);
    connection->output = g_byte_array_new();
    connection->session = grpc_session_new(connection);
    g_queue_push_tail(&channel->connections, connection);
    /* The group has no limit, so this does not yield. */
    task_group_spawn(&channel->tasks, run, connection);
    return connection;
}
