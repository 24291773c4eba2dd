#include "net/http/http.h"

#include <errno.h>

#include "base/fair_share.h"
#include "net/http/exchange.h"

/* A longer body keeps its connection for more than a round trip. */
#define SHORT_BODY (256 * KIB)

/* These share the connections fairly. */
enum traffic {
    TRAFFIC_QUERY,
    TRAFFIC_CHANGE,
    TRAFFIC_DOWNLOAD,
    TRAFFIC_UPLOAD
};

struct http_client {
    struct http_config config;
    struct fair_share connections;
    struct transfer_thread *threads[];
};

/* One call of http_perform. */
struct flight {
    struct http_client *client;
    struct http_request *request;
    struct exchange exchanges[2];
    unsigned started;
    struct waitq news;
    int64_t race_at;
    size_t reported;
};

struct http_client *http_client_new(const struct http_config *config)
{
    struct http_client *client = g_malloc0(sizeof *client + config->threads * sizeof(void *));

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->config = *config;
    client->config.user_agent = g_intern_string(config->user_agent);
    client->config.local_address = g_intern_string(config->local_address);
    client->connections =
        (struct fair_share){.places = config->connections, .overdraft = !config->never_race};
    for (unsigned i = 0; i < config->threads; i++)
        client->threads[i] = transfer_thread_new(config->idle_connections / config->threads
                                                     ?: config->connections / config->threads + 1);
    return client;
}

void http_client_free(struct http_client *client)
{
    for (unsigned i = 0; i < client->config.threads; i++)
        transfer_thread_free(client->threads[i]);
    g_free(client);
    curl_global_cleanup();
}

struct http_request *http_request_new(const char *method, const char *url)
{
    struct http_request *request = g_new0(struct http_request, 1);
    struct http_private *private = g_new0(struct http_private, 1);

    request->idle_timeout = HTTP_DEFAULT_IDLE_TIMEOUT;
    request->reply_limit = HTTP_DEFAULT_REPLY_LIMIT;
    request->reply = g_string_new(NULL);
    request->private = private;
    private->method = g_strdup(method);
    private->url = g_strdup(url);
    /* Waiting for leave to send a body would cost a round trip. */
    private->headers = curl_slist_append(NULL, "Expect:");
    private->body = g_array_new(FALSE, FALSE, sizeof(struct chunk));
    private->reply_headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return request;
}

void http_request_free(struct http_request *request)
{
    struct http_private *private = request->private;

    g_free(private->method);
    g_free(private->url);
    curl_slist_free_all(private->headers);
    g_array_unref(private->body);
    g_hash_table_unref(private->reply_headers);
    g_free(private);
    g_string_free(request->reply, TRUE);
    g_free(request);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);

    request->private->malformed |= strpbrk(line, "\r\n") != NULL;
    request->private->headers = curl_slist_append(request->private->headers, line);
}

char **http_request_headers(const struct http_request *request)
{
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();

    /* The first only turns off one of libcurl's. */
    for (const struct curl_slist *line = request->private->headers->next; line; line = line->next) {
        g_auto(GStrv) pair = g_strsplit(line->data, ": ", 2);

        g_strv_builder_add_many(headers, pair[0], pair[1], NULL);
    }
    return g_strv_builder_end(headers);
}

void http_request_set_url(struct http_request *request, const char *url)
{
    g_free(request->private->url);
    request->private->url = g_strdup(url);
}

void http_add_chunk(struct http_request *request, struct chunk chunk)
{
    if (chunk.length > 0)
        g_array_append_val(request->private->body, chunk);
    request->private->body_length += chunk.length;
}

void http_add_body(struct http_request *request, const void *data, size_t length)
{
    http_add_chunk(request, (struct chunk){.data = data, .fd = -1, .length = length});
}

const char *http_reply_header(const struct http_request *request, const char *name)
{
    return g_hash_table_lookup(request->private->reply_headers, name);
}

const char **http_reply_headers(const struct http_request *request)
{
    GPtrArray *headers = g_ptr_array_new();
    GHashTableIter each;
    void *name, *value;

    g_hash_table_iter_init(&each, request->private->reply_headers);
    while (g_hash_table_iter_next(&each, &name, &value)) {
        g_ptr_array_add(headers, name);
        g_ptr_array_add(headers, value);
    }
    g_ptr_array_add(headers, NULL);
    return (const char **)g_ptr_array_free(headers, FALSE);
}

static void start_exchange(struct flight *flight)
{
    struct http_client *client = flight->client;
    struct exchange *exchange = &flight->exchanges[flight->started++];
    struct transfer_thread *idlest = client->threads[0];

    for (unsigned i = 1; i < client->config.threads; i++)
        if (transfer_thread_load(client->threads[i]) < transfer_thread_load(idlest))
            idlest = client->threads[i];
    exchange_init(exchange, flight->request, &client->config);
    flight->request->private->active_at = exchange->started_at;
    transfer_start(idlest, &exchange->transfer, &flight->news);
}

/* The exchange whose result is the request's, or NULL while that is open. */
static struct exchange *deciding_exchange(struct flight *flight)
{
    struct exchange *owner = flight->request->private->claimed_by;

    if (owner)
        return owner->transfer.done ? owner : NULL;
    /* Also when a twin is still silent: a new try is a better hope than a stalled one. */
    for (unsigned i = 0; i < flight->started; i++)
        if (flight->exchanges[i].transfer.done)
            return &flight->exchanges[i];
    return NULL;
}

static bool report_progress(struct flight *flight)
{
    const struct http_sink *sink = flight->request->sink;
    size_t received = flight->request->private->received;

    if (received == flight->reported)
        return true;
    flight->reported = received;
    return sink->progress(sink->arg, received);
}

static int64_t silence_allowed(const struct http_request *request)
{
    bool replying = request->private->claimed_by != NULL;

    return replying && request->stall_timeout > 0 ? request->stall_timeout : request->idle_timeout;
}

/* Starts the twin if it is due. Returns how long to wait before looking again, or 0 if the
 * request has been quiet for too long. */
static int64_t watch_the_clock(struct flight *flight)
{
    struct http_request *request = flight->request;
    int64_t now = g_get_monotonic_time();

    if (now >= flight->race_at) {
        flight->race_at = FOREVER;
        if (!request->private->claimed_by)
            start_exchange(flight);
    }

    /* In this order, since a reply is marked active before it is claimed. */
    int64_t allowed = silence_allowed(request);
    int64_t left = allowed - MAX(now - request->private->active_at, 0);

    /* A reply may begin, and then stall, without waking this task. */
    return CLAMP(MIN(left, flight->race_at - now), 0, request->stall_timeout ?: FOREVER);
}

static TASK_FN int await_sink(struct flight *flight)
{
    struct http_private *private = flight->request->private;
    const struct http_sink *sink = flight->request->sink;
    int result = sink->await_memory(sink->memory_arg);

    if (result < 0)
        return result;
    private->sink_is_late = false;
    private->active_at = g_get_monotonic_time();
    transfer_resume(&flight->exchanges[0].transfer);
    return 0;
}

static TASK_FN int await_reply(struct flight *flight)
{
    struct http_request *request = flight->request;

    for (;;) {
        struct exchange *decided = deciding_exchange(flight);

        if (!report_progress(flight))
            return -ECANCELED;
        if (decided)
            return exchange_result(decided);

        int64_t patience = watch_the_clock(flight);

        if (patience == 0) {
            g_snprintf(request->error, sizeof request->error, "the server was silent for %.1f s",
                       (double)silence_allowed(request) / SECOND);
            return -EAGAIN;
        }
        if (waitq_wait(&flight->news, patience) == -ECANCELED) {
            report_progress(flight);
            return -ECANCELED;
        }
    }
}

static enum traffic traffic_of(const struct http_request *request)
{
    if (request->sink)
        return TRAFFIC_DOWNLOAD;
    if (request->private->body_length > SHORT_BODY)
        return TRAFFIC_UPLOAD;
    return g_str_equal(request->private->method, "GET") ||
                   g_str_equal(request->private->method, "HEAD")
               ? TRAFFIC_QUERY
               : TRAFFIC_CHANGE;
}

static void offer_news(const struct http_request *request, struct waitq *news)
{
    if (request->sink && request->sink->landing)
        request->sink->landing->news = news;
}

int http_perform(struct http_client *client, struct http_request *request)
{
    struct flight flight = {.client = client, .request = request};
    enum traffic traffic = traffic_of(request);

    if (request->private->malformed) {
        g_strlcpy(request->error, "a header holds a line break", sizeof request->error);
        return -EINVAL;
    }
    if (task_cancelled() || fair_share_acquire(&client->connections, traffic) < 0)
        return -ECANCELED;
    request->private->sink_is_late = request->sink && request->sink->await_memory;
    start_exchange(&flight);
    flight.race_at = request->race_after > 0 && !client->config.never_race
                         ? g_get_monotonic_time() + request->race_after
                         : FOREVER;

    offer_news(request, &flight.news);

    int result = request->private->sink_is_late ? await_sink(&flight) : 0;

    if (result == 0)
        result = await_reply(&flight);
    offer_news(request, NULL);
    for (unsigned i = 0; i < flight.started; i++) {
        transfer_finish(&flight.exchanges[i].transfer);
        request->sends += flight.exchanges[i].sends;
        exchange_clear(&flight.exchanges[i]);
    }
    fair_share_release(&client->connections, traffic);
    return result;
}
