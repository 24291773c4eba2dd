#include "net/http/transfer.h"

#include <pthread.h>

struct transfer_thread {
    /* The thread's own. */
    uv_loop_t loop;
    uv_async_t ordered;
    uv_timer_t timer;
    uv_prepare_t before_poll;
    CURLM *multi;
    bool has_reports;

    /* The main loop's own. */
    uv_thread_t id;
    uv_async_t reported;
    unsigned load;

    pthread_mutex_t lock;
    GQueue orders;  /* transfers to start, resume or abort */
    GQueue reports; /* transfers that progressed or ended */
    bool stopping;
};

struct watched_socket {
    uv_poll_t poll;
    curl_socket_t fd;
    struct transfer_thread *thread;
};

static void enqueue(GQueue *queue, GList *link, struct transfer *transfer)
{
    if (link->data)
        return;
    link->data = transfer;
    g_queue_push_tail_link(queue, link);
}

static struct transfer *dequeue(GQueue *queue)
{
    GList *link = g_queue_pop_head_link(queue);

    return link ? g_steal_pointer(&link->data) : NULL;
}

static void report(struct transfer *transfer, bool ended)
{
    struct transfer_thread *thread = transfer->thread;

    thread->has_reports = true;
    pthread_mutex_lock(&thread->lock);
    transfer->ended = ended;
    /* An order that came too late must not outlive the transfer. */
    if (ended && g_steal_pointer(&transfer->order.data))
        g_queue_unlink(&thread->orders, &transfer->order);
    enqueue(&thread->reports, &transfer->report, transfer);
    pthread_mutex_unlock(&thread->lock);
}

void transfer_report_progress(struct transfer *transfer)
{
    report(transfer, false);
}

size_t transfer_pause(struct transfer *transfer)
{
    transfer->paused = true;
    return CURL_WRITEFUNC_PAUSE;
}

/* One wake-up a turn of the loop carries all of its reports. */
static void send_reports(uv_prepare_t *before_poll)
{
    struct transfer_thread *thread = before_poll->loop->data;

    if (thread->has_reports)
        uv_async_send(&thread->reported);
    thread->has_reports = false;
}

static void end_transfer(struct transfer *transfer, CURLcode result)
{
    if (transfer->running)
        curl_multi_remove_handle(transfer->thread->multi, transfer->easy);
    transfer->result = result;
    report(transfer, true);
}

static void drive(struct transfer_thread *thread, curl_socket_t fd, int events)
{
    CURLMsg *message;
    int count;

    curl_multi_socket_action(thread->multi, fd, events, &count);
    while ((message = curl_multi_info_read(thread->multi, &count))) {
        char *transfer = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end_transfer((struct transfer *)transfer, message->data.result);
    }
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct watched_socket *socket = poll->data;

    /* After an error, libcurl finds the cause, and any reply sent before it, by trying. */
    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    drive(socket->thread, socket->fd,
          (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
              (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
    /* libuv stops watching a socket that has failed, but libcurl may have more to read. */
    if (status < 0 && !uv_is_closing((uv_handle_t *)poll))
        uv_poll_start(poll, UV_READABLE, on_socket_ready);
}

static void on_socket_closed(uv_handle_t *poll)
{
    g_free(poll->data);
}

static int watch_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int what, void *arg,
                        void *watched)
{
    struct transfer_thread *thread = arg;
    struct watched_socket *socket = watched;

    if (what == CURL_POLL_REMOVE) {
        if (socket)
            uv_close((uv_handle_t *)&socket->poll, on_socket_closed);
        return 0;
    }
    if (!socket) {
        socket = g_new(struct watched_socket, 1);
        *socket = (struct watched_socket){.poll.data = socket, .fd = fd, .thread = thread};
        uv_poll_init_socket(&thread->loop, &socket->poll, fd);
        curl_multi_assign(thread->multi, fd, socket);
    }
    uv_poll_start(&socket->poll,
                  (what & CURL_POLL_IN ? UV_READABLE : 0) |
                      (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_socket_ready);
    return 0;
}

static void on_timer(uv_timer_t *timer)
{
    drive(timer->loop->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi G_GNUC_UNUSED, long milliseconds, void *arg)
{
    struct transfer_thread *thread = arg;

    if (milliseconds < 0)
        uv_timer_stop(&thread->timer);
    else
        uv_timer_start(&thread->timer, on_timer, milliseconds, 0);
    return 0;
}

static void close_thread_handles(struct transfer_thread *thread)
{
    curl_multi_cleanup(thread->multi);
    uv_close((uv_handle_t *)&thread->ordered, NULL);
    uv_close((uv_handle_t *)&thread->timer, NULL);
    uv_close((uv_handle_t *)&thread->before_poll, NULL);
}

static void start_or_resume(struct transfer *transfer)
{
    if (!transfer->running) {
        transfer->running = true;
        curl_multi_add_handle(transfer->thread->multi, transfer->easy);
        return;
    }
    /* libcurl would refuse one that has no connection yet. */
    if (!transfer->paused)
        return;
    transfer->paused = false;

    /* This delivers what libcurl held back, and only here does it tell if that failed. */
    CURLcode result = curl_easy_pause(transfer->easy, CURLPAUSE_CONT);

    if (result != CURLE_OK)
        end_transfer(transfer, result);
}

static void on_orders(uv_async_t *ordered)
{
    struct transfer_thread *thread = ordered->loop->data;

    for (;;) {
        pthread_mutex_lock(&thread->lock);
        struct transfer *transfer = dequeue(&thread->orders);
        bool aborted = transfer && transfer->aborted;
        bool stopping = thread->stopping;
        pthread_mutex_unlock(&thread->lock);

        if (!transfer) {
            if (stopping)
                close_thread_handles(thread);
            return;
        }
        if (aborted)
            end_transfer(transfer, CURLE_ABORTED_BY_CALLBACK);
        else
            start_or_resume(transfer);
    }
}

static void run_thread(void *arg)
{
    struct transfer_thread *thread = arg;

    pthread_setname_np(pthread_self(), "transfer");
    uv_run(&thread->loop, UV_RUN_DEFAULT);
}

static void on_reports(uv_async_t *reported)
{
    struct transfer_thread *thread = reported->data;
    struct transfer *transfer;

    pthread_mutex_lock(&thread->lock);
    while ((transfer = dequeue(&thread->reports))) {
        transfer->done = transfer->ended;
        thread->load -= transfer->done;
        waitq_wake_all(transfer->news);
    }
    pthread_mutex_unlock(&thread->lock);
}

static void require(int result)
{
    if (result < 0)
        g_error("cannot start a transfer thread: %s", uv_strerror(result));
}

struct transfer_thread *transfer_thread_new(unsigned idle_connections)
{
    struct transfer_thread *thread = g_new0(struct transfer_thread, 1);

    pthread_mutex_init(&thread->lock, NULL);
    require(uv_async_init(task_loop(), &thread->reported, on_reports));
    thread->reported.data = thread;

    require(uv_loop_init(&thread->loop));
    thread->loop.data = thread;
    require(uv_async_init(&thread->loop, &thread->ordered, on_orders));
    uv_timer_init(&thread->loop, &thread->timer);
    uv_prepare_init(&thread->loop, &thread->before_poll);
    uv_prepare_start(&thread->before_poll, send_reports);

    thread->multi = curl_multi_init();
    curl_multi_setopt(thread->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(thread->multi, CURLMOPT_SOCKETDATA, thread);
    curl_multi_setopt(thread->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(thread->multi, CURLMOPT_TIMERDATA, thread);
    curl_multi_setopt(thread->multi, CURLMOPT_MAXCONNECTS, (long)idle_connections);
    require(uv_thread_create(&thread->id, run_thread, thread));
    return thread;
}

void transfer_thread_free(struct transfer_thread *thread)
{
    g_assert(thread->load == 0);
    pthread_mutex_lock(&thread->lock);
    thread->stopping = true;
    uv_async_send(&thread->ordered);
    pthread_mutex_unlock(&thread->lock);
    uv_thread_join(&thread->id);
    uv_loop_close(&thread->loop);
    task_close_handle(&thread->reported);
    pthread_mutex_destroy(&thread->lock);
    g_free(thread);
}

unsigned transfer_thread_load(const struct transfer_thread *thread)
{
    return thread->load;
}

static void order(struct transfer *transfer, bool abort)
{
    struct transfer_thread *thread = transfer->thread;

    pthread_mutex_lock(&thread->lock);
    transfer->aborted = abort;
    if (!transfer->ended)
        enqueue(&thread->orders, &transfer->order, transfer);
    pthread_mutex_unlock(&thread->lock);
    uv_async_send(&thread->ordered);
}

void transfer_start(struct transfer_thread *thread, struct transfer *transfer, struct waitq *news)
{
    transfer->thread = thread;
    transfer->news = news;
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    thread->load++;
    order(transfer, false);
}

void transfer_resume(struct transfer *transfer)
{
    order(transfer, false);
}

void transfer_finish(struct transfer *transfer)
{
    if (!transfer->done)
        order(transfer, true);
    while (!transfer->done)
        waitq_wait_uncancellable(transfer->news);
}
