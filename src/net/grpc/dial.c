#include "net/grpc/dial.h"

#include <errno.h>
#include <fcntl.h>

#include "net/proxy.h"

/* Connecting is rare and short, so looking now and then will do in place of watching sockets. */
static TASK_FN CURLcode await_connection(CURLM *multi)
{
    int64_t started_at = g_get_monotonic_time();
    int running = 0, left;

    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0)
        if (task_sleep(MAX((g_get_monotonic_time() - started_at) / 16, MILLISECOND)) < 0)
            break;

    const CURLMsg *done = curl_multi_info_read(multi, &left);

    return done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
}

static int take_socket(CURL *easy, CURLcode code, char error[CURL_ERROR_SIZE])
{
    curl_socket_t socket = CURL_SOCKET_BAD;

    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT)
        return -EPROTO;
    if (code != CURLE_OK)
        return -EAGAIN;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);

    int fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        g_strlcpy(error, g_strerror(errno), CURL_ERROR_SIZE);
    return fd < 0 ? -EAGAIN : fd;
}

static TASK_FN int connect_with(CURL *easy, char error[CURL_ERROR_SIZE])
{
    CURLM *multi = curl_multi_init();

    curl_multi_add_handle(multi, easy);

    CURLcode code = await_connection(multi);
    int fd = take_socket(easy, code, error);

    if (fd < 0 && !error[0])
        g_strlcpy(error, curl_easy_strerror(code), CURL_ERROR_SIZE);
    curl_multi_remove_handle(multi, easy);
    curl_multi_cleanup(multi);
    return fd;
}

int dial(const char *authority, const char *local_address, bool for_tls, int64_t timeout,
         char error[CURL_ERROR_SIZE])
{
    /* Always http://, so that libcurl leaves TLS to the caller. */
    g_autofree char *url = g_strconcat("http://", authority, NULL);
    const char *proxy = proxy_for(url, for_tls);
    bool proxy_needs_tls = g_ascii_strncasecmp(proxy, "https:", strlen("https:")) == 0;
    CURL *easy = curl_easy_init();

    error[0] = '\0';
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_INTERFACE, local_address);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(timeout / MILLISECOND));
    /* A socket cannot be taken out of TLS to a proxy. This scheme fails unless $no_proxy applies.
     */
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy_needs_tls ? "unusable://proxy" : proxy);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Or giving up would block the loop until the resolver answers. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error);

    int fd = connect_with(easy, error);

    curl_easy_cleanup(easy);
    if (fd >= 0 || !proxy_needs_tls || !strstr(error, "unusable://")) {
        proxy_conceal(error, CURL_ERROR_SIZE);
        return fd;
    }
    g_strlcpy(error, "gRPC needs an http:// or SOCKS proxy, not an https:// one", CURL_ERROR_SIZE);
    return -EPROTO;
}
