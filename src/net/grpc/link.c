#include "net/grpc/link.h"

#include <errno.h>
#include <openssl/err.h>
#include <unistd.h>

#include "net/trust.h"

#define ALPN_H2 "\2h2"
/* Several TLS records for each system call. */
#define TLS_READ_BUFFER (64 * KIB)

#define fail(link, code, ...) (g_snprintf((link)->error, sizeof(link)->error, __VA_ARGS__), code)

void link_target_init(struct link_target *target, const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    const char *host = uri ? g_uri_get_host(uri) : NULL;

    curl_global_init(CURL_GLOBAL_DEFAULT);
    *target = (struct link_target){.tls = g_str_equal(scheme, "https")};
    if (!host || !*host || !(target->tls || g_str_equal(scheme, "http")))
        return;

    int port = g_uri_get_port(uri) >= 0 ? g_uri_get_port(uri) : target->tls ? 443 : 80;

    target->host = g_strdup(host);
    target->authority = g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

void link_target_clear(struct link_target *target)
{
    g_free(target->host);
    g_free(target->authority);
    SSL_CTX_free(target->context);
    curl_global_cleanup();
}

/* Runs on the thread pool, since the system's bundle takes a while to parse. */
static int make_context(void *arg)
{
    struct link_target *target = arg;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context || !trust_apply(context)) {
        SSL_CTX_free(context);
        return -EPROTO;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_alpn_protos(context, (const unsigned char *)ALPN_H2, strlen(ALPN_H2));
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, TLS_READ_BUFFER);
    target->context = context;
    return 0;
}

static TASK_FN int need_context(struct link *link, struct link_target *target)
{
    task_mutex_lock(&target->making_context);

    int result = target->context ? 0 : task_offload(make_context, target);

    task_mutex_unlock(&target->making_context);
    if (result < 0)
        trust_explain(link->error, sizeof link->error);
    return result;
}

static ssize_t socket_result(struct link *link, ssize_t result, bool writing)
{
    if (result > 0)
        return result;
    if (result == 0)
        return fail(link, -EAGAIN, "the server closed the connection");
    if (errno != EAGAIN && errno != EINTR)
        return fail(link, -EAGAIN, "%s", g_strerror(errno));
    link->needs_room |= writing;
    return 0;
}

static ssize_t tls_result(struct link *link, int result)
{
    int error = SSL_get_error(link->tls, result);

    switch (error) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        link->needs_room |= error == SSL_ERROR_WANT_WRITE;
        return 0;
    case SSL_ERROR_SSL:
        return fail(link, -EAGAIN, "TLS failed: %s",
                    ERR_reason_error_string(ERR_peek_error()) ?: "no reason given");
    default:
        return fail(link, -EAGAIN, "the server closed the connection");
    }
}

ssize_t link_read(struct link *link, void *buffer, size_t length)
{
    if (!link->tls)
        return socket_result(link, recv(link->fd, buffer, length, 0), false);
    ERR_clear_error();
    return tls_result(link, SSL_read(link->tls, buffer, (int)length));
}

ssize_t link_write(struct link *link, const void *data, size_t length)
{
    if (!link->tls)
        return socket_result(link, send(link->fd, data, length, MSG_NOSIGNAL), true);
    ERR_clear_error();
    return tls_result(link, SSL_write(link->tls, data, (int)length));
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct link *link = poll->data;

    /* libuv stops watching a socket that has failed. */
    if (status < 0)
        link->watched = 0;
    waitq_wake_all(&link->ready);
}

int link_wait(struct link *link, int64_t timeout)
{
    int events = UV_READABLE | (link->needs_room ? UV_WRITABLE : 0);

    if (events != link->watched)
        uv_poll_start(&link->poll, events, on_ready);
    link->watched = events;
    link->needs_room = false;
    return waitq_wait(&link->ready, timeout);
}

static int start_tls(struct link *link, const struct link_target *target)
{
    link->tls = SSL_new(target->context);
    if (!link->tls || !SSL_set_fd(link->tls, link->fd) || !SSL_set1_host(link->tls, target->host))
        return fail(link, -EAGAIN, "cannot start TLS");
    if (!g_hostname_is_ip_address(target->host))
        SSL_set_tlsext_host_name(link->tls, target->host);
    return 0;
}

static TASK_FN int shake_hands(struct link *link, int64_t deadline)
{
    for (;;) {
        ERR_clear_error();

        ssize_t result = tls_result(link, SSL_connect(link->tls));
        long verdict = SSL_get_verify_result(link->tls);
        int64_t left = deadline - g_get_monotonic_time();

        if (verdict != X509_V_OK)
            return fail(link, -EPROTO, "the server's certificate is refused: %s",
                        X509_verify_cert_error_string(verdict));
        if (result != 0)
            return (int)MIN(result, 0);
        if (left <= 0 || link_wait(link, left) == -ECANCELED)
            return fail(link, -EAGAIN, "the server did not finish the TLS handshake");
    }
}

static int check_protocol(struct link *link)
{
    const unsigned char *protocol;
    unsigned length;

    /* OpenSSL accepts no other protocol than the one we offered. */
    SSL_get0_alpn_selected(link->tls, &protocol, &length);
    return length > 0 ? 0 : fail(link, -EPROTO, "the server does not offer HTTP/2");
}

static TASK_FN int open_socket(struct link *link, const struct link_target *target, int64_t timeout)
{
    link->fd = dial(target->authority, target->local_address, target->tls, timeout, link->error);
    if (link->fd < 0)
        return link->fd;

    int result = uv_poll_init(task_loop(), &link->poll, link->fd);

    if (result < 0) {
        close(link->fd);
        return fail(link, -EAGAIN, "%s", uv_strerror(result));
    }
    link->poll.data = link;
    link->has_socket = true;
    return 0;
}

int link_open(struct link *link, struct link_target *target, int64_t timeout)
{
    if (!target->tls)
        return open_socket(link, target, timeout);

    int result = need_context(link, target);
    int64_t deadline = g_get_monotonic_time() + timeout;

    return result
               ?: open_socket(link, target, timeout)
               ?: start_tls(link, target)
               ?: shake_hands(link, deadline)
               ?: check_protocol(link);
}

void link_close(struct link *link)
{
    if (!link->has_socket)
        return;
    task_close_handle(&link->poll);
    SSL_free(link->tls);
    close(link->fd);
}
