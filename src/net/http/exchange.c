#include "net/http/exchange.h"

#include <errno.h>
#include <openssl/err.h>

#include "net/proxy.h"
#include "net/trust.h"

#define HEADER_LIMIT (128 * KIB)
#define BULK_BUFFER (192 * KIB)

/* Notes that bytes have come, and says whether they are the request's reply. */
static bool claim(struct exchange *exchange)
{
    struct exchange *owner = NULL;
    int64_t now = g_get_monotonic_time();

    exchange->request->private->active_at = now;
    if (!atomic_compare_exchange_strong(&exchange->request->private->claimed_by, &owner, exchange))
        return owner == exchange;
    exchange->request->latency = now - exchange->started_at;
    return true;
}

static void record_header(struct http_request *request, const char *line, size_t length)
{
    const char *colon = memchr(line, ':', length);

    if (!colon)
        return;

    char *name = g_ascii_strdown(line, colon - line);
    g_autofree char *value = g_strndup(colon + 1, line + length - colon - 1);
    const char *earlier = http_reply_header(request, name);

    g_strstrip(value);
    g_hash_table_insert(request->private->reply_headers, name,
                        earlier ? g_strjoin(",", earlier, value, NULL) : g_strdup(value));
}

static size_t on_header(char *line, size_t one G_GNUC_UNUSED, size_t length, void *arg)
{
    struct exchange *exchange = arg;
    struct http_request *request = exchange->request;
    long status = 0;

    exchange->header_bytes += length;
    exchange->too_long = exchange->header_bytes > HEADER_LIMIT;
    if (exchange->too_long || !claim(exchange))
        return 0;
    /* Trailers are dropped: by now the main loop may be reading the headers. */
    if (exchange->in_body)
        return length;
    curl_easy_getinfo(exchange->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    request->status = (int)status;
    record_header(request, line, length);
    return length;
}

/* Returns the next run of at most `wanted` bytes and moves past it. Empty at the end. */
static struct iovec cursor_take(struct cursor *cursor, const struct iovec *iov, size_t count,
                                size_t wanted)
{
    if (cursor->index == count)
        return (struct iovec){0};

    const struct iovec *at = &iov[cursor->index];
    struct iovec run = {(char *)at->iov_base + cursor->offset,
                        MIN(wanted, at->iov_len - cursor->offset)};

    cursor->offset += run.iov_len;
    if (cursor->offset == at->iov_len)
        *cursor = (struct cursor){.index = cursor->index + 1};
    return run;
}

static struct cursor cursor_at(const struct iovec *iov, size_t count, size_t position)
{
    struct cursor cursor = {0};

    while (position > 0 && cursor.index < count)
        position -= cursor_take(&cursor, iov, count, position).iov_len;
    return cursor;
}

static bool fill_sink(struct exchange *exchange, const char *data, size_t length)
{
    const struct http_sink *sink = exchange->request->sink;
    size_t first_index = exchange->receiving.index;
    size_t copied = 0;

    while (copied < length && exchange->receiving.index < sink->count) {
        struct iovec run =
            cursor_take(&exchange->receiving, sink->iov, sink->count, length - copied);

        memcpy(run.iov_base, data + copied, run.iov_len);
        copied += run.iov_len;
    }

    bool filled_a_block = exchange->receiving.index != first_index;

    if (sink->landing)
        landing_sum_up(sink->landing, sink->iov, first_index, exchange->receiving.index);
    exchange->request->private->received += copied;
    if (sink->landing)
        sink->landing->full = exchange->receiving.index;
    if (filled_a_block && (!sink->landing || landing_is_awaited(sink->landing)))
        transfer_report_progress(&exchange->transfer);
    return copied == length;
}

static size_t on_body(char *data, size_t one G_GNUC_UNUSED, size_t length, void *arg)
{
    struct exchange *exchange = arg;
    struct http_request *request = exchange->request;

    if (!claim(exchange))
        return 0;
    exchange->in_body = true;
    if (request->private->sink_is_late)
        return transfer_pause(&exchange->transfer);
    if (request->sink && (request->status == 200 || request->status == 206))
        exchange->too_long = !fill_sink(exchange, data, length);
    else if (request->reply->len + length > request->reply_limit)
        exchange->too_long = true;
    else
        g_string_append_len(request->reply, data, (gssize)length);
    return exchange->too_long ? 0 : length;
}

static size_t on_send(char *buffer, size_t one G_GNUC_UNUSED, size_t room, void *arg)
{
    struct exchange *exchange = arg;
    struct http_private *private = exchange->request->private;
    struct cursor *at = &exchange->sending;
    size_t filled = 0;

    while (filled < room && at->index < private->body->len) {
        const struct chunk *chunk = &g_array_index(private->body, struct chunk, at->index);
        size_t length = MIN(room - filled, chunk->length - at->offset);

        exchange->read_error = chunk_read(chunk, at->offset, buffer + filled, length);
        if (exchange->read_error < 0)
            return CURL_READFUNC_ABORT;
        filled += length;
        at->offset += length;
        if (at->offset == chunk->length)
            *at = (struct cursor){.index = at->index + 1};
    }
    private->active_at = g_get_monotonic_time();
    return filled;
}

/* libcurl starts again when a kept-alive connection turns out to be dead. */
static int on_rewind(void *arg, curl_off_t offset, int origin)
{
    struct exchange *exchange = arg;

    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    exchange->sending = (struct cursor){0};
    return CURL_SEEKFUNC_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static int on_connected(void *arg, char *peer, char *local, int peer_port, int local_port)
{
    struct exchange *exchange = arg;

    exchange->sends++;
    return CURL_PREREQFUNC_OK;
}

/* libcurl goes by OpenSSL's oldest error. A wrong signature leaves some ahead of "verification
 * failed", and would pass for a failure of the network. */
static int verify_chain(X509_STORE_CTX *chain, void *unused)
{
    bool trusted = X509_verify_cert(chain) > 0;

    ERR_clear_error();
    return trusted;
}

static CURLcode on_tls_context(CURL *easy, void *context, void *unused)
{
    SSL_CTX_set_cert_verify_callback(context, verify_chain, NULL);
    return trust_apply(context) ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

static void set_connection_options(CURL *easy, const struct http_request *request,
                                   const struct http_config *config)
{
    const char *url = request->private->url;
    bool tls = g_ascii_strncasecmp(url, "https:", strlen("https:")) == 0;

    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    /* The server caps each connection, and HTTP/2 would put every request on one. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Or giving up would stop every transfer of the thread until the resolver answers. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, config->user_agent);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     (long)((config->timeout + MILLISECOND - 1) / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)config->never_reuse);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    /* Or libcurl would load authorities of its own. */
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY, request->bypass_proxy ? "" : proxy_for(url, tls));
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    if (!request->bypass_proxy && !request->unix_socket)
        curl_easy_setopt(easy, CURLOPT_INTERFACE, config->local_address);
}

static void set_body_options(CURL *easy, struct exchange *exchange)
{
    uint64_t length = exchange->request->private->body_length;

    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)length);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)CLAMP(length, 16 * KIB, BULK_BUFFER));
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, exchange);
}

void exchange_init(struct exchange *exchange, struct http_request *request,
                   const struct http_config *config)
{
    const struct http_private *private = request->private;
    const struct http_sink *sink = request->sink;
    CURL *easy = curl_easy_init();

    *exchange = (struct exchange){
        .transfer.easy = easy, .request = request, .started_at = g_get_monotonic_time()};
    set_connection_options(easy, request, config);
    curl_easy_setopt(easy, CURLOPT_URL, private->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, private->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, private->headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->error);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    if (g_str_equal(private->method, "HEAD"))
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    else if (!g_str_equal(private->method, "GET"))
        set_body_options(easy, exchange);
    if (sink) {
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BULK_BUFFER);
        exchange->receiving = cursor_at(sink->iov, sink->count, sink->skip);
    }
}

void exchange_clear(struct exchange *exchange)
{
    curl_easy_cleanup(exchange->transfer.easy);
}

static bool is_permanent(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

/* libcurl drops a header of 100 KiB without showing it, and before 8.6 blames memory. */
static bool is_oversized(CURLcode code)
{
#if CURL_AT_LEAST_VERSION(8, 6, 0)
    return code == CURLE_TOO_LARGE;
#else
    return code == CURLE_OUT_OF_MEMORY;
#endif
}

int exchange_result(const struct exchange *exchange)
{
    struct http_request *request = exchange->request;
    CURLcode code = exchange->transfer.result;

    if (code == CURLE_OK)
        return 0;
    if (exchange->read_error < 0) {
        g_snprintf(request->error, sizeof request->error, "cannot read the data to send: %s",
                   g_strerror(-exchange->read_error));
        return -EIO;
    }
    if (exchange->too_long || is_oversized(code)) {
        g_strlcpy(request->error, "the reply is longer than allowed", sizeof request->error);
        return -EMSGSIZE;
    }
    g_strlcpy(request->error, exchange->error[0] ? exchange->error : curl_easy_strerror(code),
              sizeof request->error);
    proxy_conceal(request->error, sizeof request->error);
    if (code == CURLE_SSL_CACERT_BADFILE)
        trust_explain(request->error, sizeof request->error);
    return is_permanent(code) ? -EPROTO : -EAGAIN;
}
