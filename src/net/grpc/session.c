/* A connection's nghttp2 session: what each frame means for a call. */
#include "net/grpc/state.h"

#define FRAME_HEADER_SIZE 9

/* NULL if the call is over: nghttp2 may know a stream for longer than we do. */
static struct grpc_stream *find_stream(struct grpc_connection *connection, int32_t id)
{
    return g_hash_table_lookup(connection->streams, GINT_TO_POINTER(id));
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *connection)
{
    struct grpc_stream *stream = find_stream(connection, frame->hd.stream_id);

    if (!stream || grpc_headers_add(&stream->headers, (const char *)name, (const char *)value))
        return 0;

    struct grpc_status refusal =
        grpc_status_make(GRPC_RESOURCE_EXHAUSTED, "the headers are longer than allowed");

    refusal.permanent = true;
    grpc_stream_end(stream, refusal, true);
    return 0;
}

static void on_goaway(struct grpc_connection *connection, const nghttp2_goaway *goaway)
{
    int64_t *ping_after = &connection->channel->config.ping_after;

    connection->draining = true;
    /* This is how a server complains of too many pings. */
    if (goaway->error_code == NGHTTP2_ENHANCE_YOUR_CALM)
        *ping_after = MIN(2 * *ping_after, 10 * MINUTE);
}

/* If our side is still open it is reset, with NO_ERROR since nothing is being cancelled. */
static void on_reply_end(nghttp2_session *session, struct grpc_stream *stream)
{
    if (nghttp2_session_get_stream_local_close(session, stream->id) != 1)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_NO_ERROR);
    grpc_stream_end(stream, grpc_headers_status(&stream->headers), false);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    struct grpc_stream *stream = find_stream(connection, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_GOAWAY)
        on_goaway(connection, &frame->goaway);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        on_reply_end(session, stream);
    else if (frame->hd.type == NGHTTP2_HEADERS && grpc_headers_foreign(&stream->headers))
        grpc_stream_end(stream, grpc_headers_status(&stream->headers), true);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *arg)
{
    struct grpc_connection *connection = arg;
    struct grpc_stream *stream = find_stream(connection, id);

    nghttp2_session_consume_connection(session, length);
    if (!stream || stream->abandoned_at)
        return 0;
    stream->moved_at = connection->heard_at;
    inbox_put(&stream->inbox, data, length);
    if (stream->inbox.wanted == 0)
        waitq_wake_all(&stream->receiver);
    return 0;
}

/* A stream that GOAWAY turns down also comes here, as refused. */
static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *connection)
{
    struct grpc_stream *stream = find_stream(connection, id);

    if (stream)
        grpc_stream_end(stream, grpc_status_of_reset(error), false);
    return 0;
}

static int on_not_sent(nghttp2_session *session, const nghttp2_frame *frame, int error,
                       void *connection)
{
    struct grpc_stream *stream = find_stream(connection, frame->hd.stream_id);

    if (stream && frame->hd.type == NGHTTP2_HEADERS)
        grpc_stream_end(stream, grpc_status_make(GRPC_UNAVAILABLE, "%s", nghttp2_strerror(error)),
                        false);
    return 0;
}

/* Only says how long the next DATA frame is. nghttp2 calls write_data straight after. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is nghttp2's */
static ssize_t measure_data(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    const struct grpc_stream *stream = find_stream(connection, id);

    if (!stream || (stream->unsent == 0 && !stream->half_closed))
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->half_closed && stream->unsent <= room)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)MIN(room, stream->unsent);
}

static void take_unsent(struct grpc_stream *stream, uint8_t *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t run = MIN(length - done, stream->sending->length - stream->sent);

        chunk_read(stream->sending, stream->sent, buffer + done, run);
        done += run;
        stream->sent += run;
        if (stream->sent == stream->sending->length) {
            stream->sending++;
            stream->sent = 0;
        }
    }
    stream->unsent -= length;
    stream->moved_at = g_get_monotonic_time();
    if (stream->unsent == 0)
        waitq_wake_all(&stream->sender);
}

static int write_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header,
                      size_t length, nghttp2_data_source *source, void *arg)
{
    struct grpc_connection *connection = arg;
    GByteArray *output = g_byte_array_append(connection->output, header, FRAME_HEADER_SIZE);

    g_byte_array_set_size(output, output->len + length);
    take_unsent(find_stream(connection, frame->hd.stream_id), output->data + output->len - length,
                length);
    return output->len < GRPC_BATCH ? 0 : NGHTTP2_ERR_PAUSE;
}

static nghttp2_session_callbacks *callbacks_new(void)
{
    nghttp2_session_callbacks *callbacks;

    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        g_error("out of memory");
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_not_sent);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
    return callbacks;
}

nghttp2_session *grpc_session_new(struct grpc_connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, GRPC_STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, GRPC_BATCH},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GRPC_HEADER_LIMIT},
    };
    nghttp2_session_callbacks *callbacks = callbacks_new();
    nghttp2_option *options;
    nghttp2_session *session;

    if (nghttp2_option_new(&options) != 0)
        g_error("out of memory");
    nghttp2_option_set_no_auto_window_update(options, 1);
    /* A status message may well end in a space. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    if (nghttp2_session_client_new2(&session, callbacks, connection, options) != 0)
        g_error("out of memory");
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, G_N_ELEMENTS(settings));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, NGHTTP2_MAX_WINDOW_SIZE);
    return session;
}

static void add_fields(GArray *fields, const char *const *headers)
{
    for (; headers && headers[0]; headers += 2) {
        nghttp2_nv field = {(uint8_t *)headers[0], (uint8_t *)headers[1], strlen(headers[0]),
                            strlen(headers[1])};

        g_array_append_val(fields, field);
    }
}

int32_t grpc_session_request(struct grpc_connection *connection, const char *method,
                             const char *const *headers)
{
    const struct grpc_channel *channel = connection->channel;
    const char *const standard[][2] = {
        {":method", "POST"},
        {":scheme", channel->target.tls ? "https" : "http"},
        {":authority", channel->target.authority},
        {":path", method},
        {"te", "trailers"},
        {"content-type", "application/grpc"},
        {"user-agent", channel->config.user_agent},
        {NULL},
    };
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(nghttp2_nv));

    add_fields(fields, (const char *const *)standard);
    add_fields(fields, headers);
    return nghttp2_submit_request(connection->session, NULL, (nghttp2_nv *)fields->data,
                                  fields->len,
                                  &(nghttp2_data_provider){.read_callback = measure_data}, NULL);
}
