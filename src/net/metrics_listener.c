#include "net/metrics_listener.h"

#include "base/error.h"
#include "base/metrics_text.h"

#define BACKLOG 64

struct metrics_listener {
    uv_tcp_t socket;
    int64_t patience;
    GQueue clients; /* oldest first */
};

struct client {
    struct metrics_listener *listener; /* NULL once dismissed */
    uv_tcp_t socket;
    uv_timer_t deadline;
    uv_write_t write;
    uv_shutdown_t shutdown;
    GString *reply; /* NULL until the request is whole */
    size_t length;
    char request[METRICS_MAX_REQUEST];
};

static void on_deadline_closed(uv_handle_t *deadline)
{
    struct client *client = deadline->data;

    if (client->reply)
        g_string_free(client->reply, TRUE);
    g_free(client);
}

static void on_socket_closed(uv_handle_t *socket)
{
    struct client *client = socket->data;

    uv_close((uv_handle_t *)&client->deadline, on_deadline_closed);
}

static void dismiss(struct client *client)
{
    if (!client->listener)
        return;
    g_queue_remove(&client->listener->clients, client);
    client->listener = NULL;
    uv_close((uv_handle_t *)&client->socket, on_socket_closed);
}

static void on_deadline(uv_timer_t *deadline)
{
    dismiss(deadline->data);
}

/* `status` has any further headers after it. */
static GString *reply_of(const char *status, const char *body, bool head_only)
{
    GString *reply = g_string_new(NULL);

    g_string_printf(reply,
                    "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                    status, strlen(body));
    return head_only ? reply : g_string_append(reply, body);
}

static GString *answer(const char *request, size_t length)
{
    g_autofree char *line = g_strndup(request, length);
    g_auto(GStrv) words = g_strsplit(g_strdelimit(line, "\r\n", '\0'), " ", 4);

    if (g_strv_length(words) != 3 || !g_str_has_prefix(words[2], "HTTP/1."))
        return reply_of("400 Bad Request", "This is not an HTTP/1 request.\n", false);

    bool head_only = g_str_equal(words[0], "HEAD");

    if (!head_only && !g_str_equal(words[0], "GET"))
        return reply_of("405 Method Not Allowed\r\nAllow: GET, HEAD", "Use GET.\n", false);
    if (!g_str_equal(words[1], "/metrics") && !g_str_has_prefix(words[1], "/metrics?"))
        return reply_of("404 Not Found", "The metrics are at /metrics.\n", head_only);

    g_autoptr(GString) page = g_string_new(NULL);

    metrics_render(page);
    return reply_of("200 OK", page->str, head_only);
}

/* Closing with input unread would reset the connection and could lose the reply, so the client is
 * left to close first. */
static void send_reply(struct client *client, GString *reply)
{
    uv_stream_t *stream = (uv_stream_t *)&client->socket;
    uv_buf_t buffer = uv_buf_init(reply->str, reply->len);

    client->reply = reply;
    client->length = 0;
    if (uv_write(&client->write, stream, &buffer, 1, NULL) < 0 ||
        uv_shutdown(&client->shutdown, stream, NULL) < 0)
        dismiss(client);
}

static void offer_room(uv_handle_t *socket, size_t suggested, uv_buf_t *buffer)
{
    struct client *client = socket->data;

    *buffer = uv_buf_init(client->request + client->length, METRICS_MAX_REQUEST - client->length);
}

static bool request_is_whole(const struct client *client)
{
    return memmem(client->request, client->length, "\n\r\n", 3) ||
           memmem(client->request, client->length, "\n\n", 2);
}

/* Input after the reply is dropped, until it has filled the buffer once more. */
static void on_input(uv_stream_t *socket, ssize_t count, const uv_buf_t *buffer)
{
    struct client *client = socket->data;

    if (count < 0) {
        if (count != UV_EOF || uv_stream_get_write_queue_size(socket) == 0)
            dismiss(client);
        return;
    }
    client->length += count;
    if (client->reply)
        return;
    if (request_is_whole(client))
        send_reply(client, answer(client->request, client->length));
    else if (client->length == METRICS_MAX_REQUEST)
        send_reply(client, reply_of("431 Request Header Fields Too Large",
                                    "The request is too long.\n", false));
}

static void on_connection(uv_stream_t *socket, int status)
{
    struct metrics_listener *listener = socket->data;

    if (status < 0)
        return;
    if (listener->clients.length == METRICS_MAX_CLIENTS)
        dismiss(g_queue_peek_head(&listener->clients));

    struct client *client = g_new0(struct client, 1);
    uv_stream_t *stream = (uv_stream_t *)&client->socket;

    client->listener = listener;
    client->socket.data = client->deadline.data = client;
    g_queue_push_tail(&listener->clients, client);
    uv_tcp_init(task_loop(), &client->socket);
    uv_timer_init(task_loop(), &client->deadline);
    uv_timer_start(&client->deadline, on_deadline, listener->patience / MILLISECOND, 0);
    if (uv_accept(socket, stream) < 0 || uv_read_start(stream, offer_room, on_input) < 0)
        dismiss(client);
}

/* An IPv6 socket takes IPv4 as well, but a kernel may lack IPv6. */
static int bind_everywhere(uv_tcp_t *socket, int port)
{
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    int result = uv_tcp_bind(socket, (struct sockaddr *)&six, 0);

    return result == UV_EAFNOSUPPORT ? uv_tcp_bind(socket, (struct sockaddr *)&four, 0) : result;
}

struct metrics_listener *metrics_listener_new(int port, int64_t patience, GError **error)
{
    struct metrics_listener *listener = g_new(struct metrics_listener, 1);

    *listener = (struct metrics_listener){.socket.data = listener, .patience = patience};
    uv_tcp_init(task_loop(), &listener->socket);

    int result = bind_everywhere(&listener->socket, port)
                     ?: uv_listen((uv_stream_t *)&listener->socket, BACKLOG, on_connection);

    if (result == 0)
        return listener;
    g_set_error(error, GCSFUSE_ERROR, -result,
                "cannot serve metrics on port %d: %s; give --prometheus-port another", port,
                g_strerror(-result));
    metrics_listener_free(listener);
    return NULL;
}

void metrics_listener_free(struct metrics_listener *listener)
{
    if (!listener)
        return;
    while (listener->clients.length > 0)
        dismiss(g_queue_peek_head(&listener->clients));
    task_close_handle(&listener->socket);
    g_free(listener);
}
