/* A call, as the tasks that make it see it. */
#include <errno.h>

#include "net/grpc/state.h"

/* How much of a file is read at a time: a share of the total, within these bounds. */
#define FILE_PIECES_TOTAL MIB
#define SMALLEST_FILE_PIECE (16 * KIB)
#define LARGEST_FILE_PIECE (256 * KIB)

static const char *objection(const struct grpc_channel *channel, const char *const *headers)
{
    if (!channel->target.host)
        return "the gRPC endpoint is not an http:// or https:// URL";
    for (; headers && headers[0]; headers += 2)
        if (!nghttp2_check_header_name((const uint8_t *)headers[0], strlen(headers[0])) ||
            !nghttp2_check_header_value((const uint8_t *)headers[1], strlen(headers[1])))
            return "a header holds a character that is not allowed";
    return NULL;
}

struct grpc_stream *grpc_stream_open(struct grpc_channel *channel, const char *method,
                                     const char *const *headers)
{
    struct grpc_stream *stream = g_new0(struct grpc_stream, 1);
    const char *reason = objection(channel, headers);

    stream->channel = channel;
    if (reason) {
        stream->status = grpc_status_make(GRPC_INVALID_ARGUMENT, "%s", reason);
        stream->status.permanent = true;
        return stream;
    }

    struct grpc_connection *connection = grpc_channel_pick(channel);

    stream->id = grpc_session_request(connection, method, headers);
    if (stream->id < 0) {
        stream->status = grpc_status_make(GRPC_UNAVAILABLE, "%s", nghttp2_strerror(stream->id));
        return stream;
    }
    stream->connection = connection;
    g_hash_table_insert(connection->streams, GINT_TO_POINTER(stream->id), stream);
    grpc_connection_wake(connection);
    return stream;
}

static void drop_unread(struct grpc_stream *stream)
{
    inbox_drop(&stream->inbox);
    grpc_credit_repay(&stream->channel->credit, stream->loan);
    stream->loan = 0;
}

static void destroy(struct grpc_stream *stream)
{
    drop_unread(stream);
    grpc_headers_clear(&stream->headers);
    grpc_status_clear(&stream->status);
    g_free(stream);
}

void grpc_stream_end(struct grpc_stream *stream, struct grpc_status status, bool reset)
{
    struct grpc_connection *connection = g_steal_pointer(&stream->connection);

    stream->status = status;
    if (reset)
        nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, stream->id,
                                  NGHTTP2_CANCEL);
    /* If the whole connection was silent while this call starved, the next try needs another. */
    connection->draining |= stream->starved_since && connection->heard_at <= stream->starved_since;
    connection->used_at = g_get_monotonic_time();
    g_hash_table_remove(connection->streams, GINT_TO_POINTER(stream->id));
    grpc_connection_wake(connection);
    waitq_wake_all(&stream->sender);
    waitq_wake_all(&stream->receiver);
    if (stream->abandoned_at) {
        g_queue_remove(&connection->abandoned, stream);
        destroy(stream);
    }
}

/* Ends the call from our side. A failure that is already known stands; a success does not. */
static void give_up(struct grpc_stream *stream, struct grpc_status status)
{
    if (stream->connection) {
        grpc_stream_end(stream, status, true);
    } else if (stream->status.code == GRPC_OK) {
        grpc_status_clear(&stream->status);
        stream->status = status;
    } else {
        grpc_status_clear(&status);
    }
    drop_unread(stream);
}

/* Ends the call for the failure `error` of a wait, and returns it. */
static int give_up_waiting(struct grpc_stream *stream, int error)
{
    if (error == -ETIMEDOUT)
        give_up(stream, grpc_status_make(GRPC_DEADLINE_EXCEEDED, "the server was silent"));
    else if (error == -ECANCELED)
        give_up(stream, grpc_status_make(GRPC_CANCELLED, "the call was cancelled"));
    return error;
}

static int reject_reply(struct grpc_stream *stream, const char *reason)
{
    give_up(stream, grpc_status_make(GRPC_INTERNAL, "%s", reason));
    return -EPIPE;
}

void grpc_stream_reset(struct grpc_stream *stream)
{
    if (stream->connection)
        give_up_waiting(stream, -ECANCELED);
    drop_unread(stream);
}

void grpc_stream_free(struct grpc_stream *stream)
{
    if (!stream->connection || !stream->half_closed || stream->starved_since) {
        grpc_stream_reset(stream);
        destroy(stream);
        return;
    }
    /* A reset would overtake the half-close, or make the server disregard it. */
    drop_unread(stream);
    stream->abandoned_at = g_get_monotonic_time();
    g_queue_push_tail(&stream->connection->abandoned, stream);
    grpc_connection_wake(stream->connection);
}

const struct grpc_status *grpc_stream_status(const struct grpc_stream *stream)
{
    return stream->connection ? NULL : &stream->status;
}

static TASK_FN int await(struct grpc_stream *stream, struct waitq *queue,
                         bool (*done)(const struct grpc_stream *), int64_t timeout)
{
    int64_t began_at = done(stream) ? 0 : g_get_monotonic_time();

    while (!done(stream)) {
        int64_t quiet_since = MAX(began_at, stream->moved_at);
        int64_t left =
            timeout == FOREVER ? FOREVER : timeout - (g_get_monotonic_time() - quiet_since);

        if (!stream->connection)
            return -EPIPE;
        if (left <= 0) {
            stream->starved_since = quiet_since;
            return -ETIMEDOUT;
        }
        if (waitq_wait(queue, left) == -ECANCELED)
            return -ECANCELED;
    }
    stream->starved_since = 0;
    return 0;
}

static void resume_sending(struct grpc_stream *stream)
{
    if (!stream->connection)
        return;
    nghttp2_session_resume_data(stream->connection->session, stream->id);
    grpc_connection_wake(stream->connection);
}

static bool all_sent(const struct grpc_stream *stream)
{
    return stream->unsent == 0;
}

/* Sends and empties `batch`, whose chunks are in memory. */
static TASK_FN int send_batch(struct grpc_stream *stream, GArray *batch, int64_t timeout)
{
    stream->sending = (const struct chunk *)batch->data;
    stream->sent = 0;
    stream->unsent = chunks_length(stream->sending, batch->len);
    resume_sending(stream);

    int result = await(stream, &stream->sender, all_sent, timeout);

    g_array_set_size(batch, 0);
    return give_up_waiting(stream, result);
}

struct file_piece {
    const struct chunk *file;
    uint64_t start;
    void *buffer;
    size_t length;
};

static int read_piece(void *arg)
{
    const struct file_piece *piece = arg;

    return chunk_read(piece->file, piece->start, piece->buffer, piece->length);
}

/* Sends `batch` and then `piece`, for which it finds the buffer. */
static TASK_FN int send_piece(struct grpc_stream *stream, GArray *batch, struct file_piece piece,
                              int64_t timeout)
{
    g_autofree void *buffer = piece.buffer = g_malloc(piece.length);
    struct chunk in_memory = {.data = buffer, .fd = -1, .length = piece.length};
    int result = task_offload(read_piece, &piece);

    if (result < 0) {
        give_up(stream, grpc_status_make(GRPC_CANCELLED, "cannot read the data to send: %s",
                                         g_strerror(-result)));
        return -EIO;
    }
    g_array_append_val(batch, in_memory);
    return send_batch(stream, batch, timeout);
}

/* Sends `batch` and then `file`. */
static TASK_FN int send_file(struct grpc_stream *stream, GArray *batch, const struct chunk *file,
                             int64_t timeout)
{
    unsigned *senders = &stream->channel->file_senders;
    struct file_piece piece = {file};
    int result = 0;

    ++*senders;
    for (; result == 0 && piece.start < file->length; piece.start += piece.length) {
        size_t share = CLAMP(FILE_PIECES_TOTAL / *senders, SMALLEST_FILE_PIECE, LARGEST_FILE_PIECE);

        piece.length = MIN(file->length - piece.start, share);
        result = send_piece(stream, batch, piece, timeout);
    }
    --*senders;
    return result;
}

int grpc_send(struct grpc_stream *stream, const struct chunk *chunks, size_t count, int64_t timeout)
{
    g_autoptr(GArray) batch = g_array_sized_new(FALSE, FALSE, sizeof(struct chunk), count + 1);
    uint8_t prefix[GRPC_PREFIX_SIZE];
    struct chunk first = {.data = prefix, .fd = -1, .length = sizeof prefix};
    int result = 0;

    grpc_prefix_encode(prefix, chunks_length(chunks, count));
    g_array_append_val(batch, first);
    for (size_t i = 0; result == 0 && i < count; i++) {
        if (!chunks[i].data && chunks[i].fd >= 0)
            result = send_file(stream, batch, &chunks[i], timeout);
        else
            g_array_append_val(batch, chunks[i]);
    }
    return result ?: send_batch(stream, batch, timeout);
}

void grpc_send_end(struct grpc_stream *stream)
{
    stream->half_closed = true;
    resume_sending(stream);
}

/* Lets the server send what the reader's memory, the stream's own window and its loan can take. */
static void open_window(struct grpc_stream *stream, size_t appetite)
{
    if (!stream->connection)
        return;

    nghttp2_session *session = stream->connection->session;
    int32_t window = nghttp2_session_get_stream_local_window_size(session, stream->id);
    size_t promised = MAX(window, 0) + stream->inbox.queued;
    size_t own = GRPC_STREAM_WINDOW + stream->inbox.wanted;

    stream->loan = grpc_credit_adjust(&stream->channel->credit, stream->loan, appetite,
                                      promised - MIN(promised, own));
    /* A few large updates are cheaper than many small ones. */
    if (promised + (GRPC_STREAM_WINDOW + stream->loan) / 4 > own + stream->loan)
        return;
    nghttp2_submit_window_update(session, NGHTTP2_FLAG_NONE, stream->id,
                                 (int32_t)(own + stream->loan - promised));
    grpc_connection_wake(stream->connection);
}

static bool has_prefix(const struct grpc_stream *stream)
{
    return stream->inbox.queued >= GRPC_PREFIX_SIZE;
}

int grpc_receive_begin(struct grpc_stream *stream, size_t *length, int64_t timeout)
{
    uint8_t prefix[GRPC_PREFIX_SIZE];
    struct grpc_status refusal;
    int result = await(stream, &stream->receiver, has_prefix, timeout);

    if (result == -EPIPE && stream->inbox.queued > 0)
        return reject_reply(stream, "the reply ended inside a message");
    if (result < 0)
        return result;
    g_assert(stream->unread == 0);
    inbox_request(&stream->inbox, &(struct iovec){prefix, sizeof prefix}, 1);
    if (!grpc_prefix_decode(prefix, length, &refusal)) {
        give_up(stream, refusal);
        return -EPIPE;
    }
    stream->unread = *length;
    open_window(stream, *length);
    return 0;
}

static bool all_read(const struct grpc_stream *stream)
{
    return stream->inbox.wanted == 0;
}

int grpc_readv(struct grpc_stream *stream, const struct iovec *iov, size_t count, int64_t timeout)
{
    for (size_t i = 0; i < count; i++) {
        if (iov[i].iov_len > stream->unread)
            return reject_reply(stream, "a message is shorter than its contents");
        stream->unread -= iov[i].iov_len;
    }
    inbox_request(&stream->inbox, iov, count);
    open_window(stream, 0);

    int result = await(stream, &stream->receiver, all_read, timeout);

    if (result == -EPIPE)
        return reject_reply(stream, "the reply ended inside a message");
    return give_up_waiting(stream, result);
}

int grpc_read(struct grpc_stream *stream, void *buffer, size_t length, int64_t timeout)
{
    return grpc_readv(stream, &(struct iovec){buffer, length}, 1, timeout);
}

int grpc_receive(struct grpc_stream *stream, GBytes **message, int64_t timeout)
{
    size_t length;
    int result = grpc_receive_begin(stream, &length, timeout);

    if (result < 0)
        return result;

    g_autofree void *data = g_malloc(length);

    result = grpc_read(stream, data, length, timeout);
    if (result == 0)
        *message = g_bytes_new_take(g_steal_pointer(&data), length);
    return result;
}

int grpc_unary(struct grpc_stream *stream, const void *request, size_t length, GBytes **reply,
               int64_t timeout)
{
    g_autoptr(GBytes) message = NULL;
    size_t surplus;

    /* Set first, so that it goes in the message's last frame. */
    stream->half_closed = true;

    int result =
        grpc_send(stream, &(struct chunk){.data = request, .fd = -1, .length = length}, 1, timeout);

    if (result == 0 || result == -EPIPE)
        result = grpc_receive(stream, &message, timeout);
    if (result == 0)
        result = grpc_receive_begin(stream, &surplus, timeout);
    if (result < 0 && result != -EPIPE)
        return give_up_waiting(stream, result);
    if (result == 0 || !message || stream->status.code != GRPC_OK)
        return reject_reply(stream, "the reply is not one message");
    *reply = g_steal_pointer(&message);
    return 0;
}
