#include "kernel/dispatcher/couriers.h"

#include <errno.h>
#include <linux/fuse.h>
#include <pthread.h>

#include "base/address_space.h"
#include "base/iov.h"
#include "base/log.h"

/* A shorter reply is copied in about the time that it takes to wake a thread. */
#define LEAST_REPLY (256 * KIB)
/* Their blocks are lost to read-ahead meanwhile. */
#define REPLIES_PER_THREAD 8

struct reply {
    GList link;
    int error;
    struct fuse_in_header *slot; /* may be NULL */
    struct fuse_out_header header;
    size_t count;
    struct iovec iov[];
};

struct couriers {
    int fd;

    /* The main loop's own. */
    struct pool *pool;
    uv_async_t returned;
    struct in_flight *requests;
    struct reply *latest;
    unsigned in_flight;
    struct waitq drained;

    pthread_mutex_t lock;
    pthread_cond_t ordered;
    GQueue waiting;
    GQueue sent;
    bool stopping;

    unsigned thread_count;
    uv_thread_t threads[];
};

/* NULL when it is time to stop. */
static struct reply *await_reply(struct couriers *couriers)
{
    pthread_mutex_lock(&couriers->lock);
    while (!couriers->waiting.head && !couriers->stopping)
        pthread_cond_wait(&couriers->ordered, &couriers->lock);

    GList *link = g_queue_pop_head_link(&couriers->waiting);

    pthread_mutex_unlock(&couriers->lock);
    return link ? link->data : NULL;
}

static void run_thread(void *arg)
{
    struct couriers *couriers = arg;
    struct reply *reply;

    pthread_setname_np(pthread_self(), "courier");
    while ((reply = await_reply(couriers))) {
        reply->error = writev(couriers->fd, reply->iov, (int)reply->count) < 0 ? errno : 0;
        pthread_mutex_lock(&couriers->lock);
        g_queue_push_tail_link(&couriers->sent, &reply->link);
        pthread_mutex_unlock(&couriers->lock);
        uv_async_send(&couriers->returned);
    }
}

static void retire(struct couriers *couriers, struct reply *reply)
{
    /* These two say that the caller, or the whole mount, has gone. */
    if (reply->error != 0 && reply->error != ENOENT && reply->error != ENODEV)
        log_error("cannot write to /dev/fuse: %s", g_strerror(reply->error));
    pool_unpin(couriers->pool, reply->iov + 1, reply->count - 1);
    if (reply->slot)
        in_flight_release(couriers->requests, reply->slot);
    g_free(reply);
    if (--couriers->in_flight == 0)
        waitq_wake_all(&couriers->drained);
}

static void on_returned(uv_async_t *returned)
{
    struct couriers *couriers = returned->data;
    GList *link;

    pthread_mutex_lock(&couriers->lock);
    GQueue sent = couriers->sent;
    g_queue_init(&couriers->sent);
    pthread_mutex_unlock(&couriers->lock);

    while ((link = g_queue_pop_head_link(&sent)))
        retire(couriers, link->data);
}

static bool start_thread(struct couriers *couriers)
{
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, SMALL_THREAD_STACK};

    return uv_thread_create_ex(&couriers->threads[couriers->thread_count], &options, run_thread,
                               couriers) == 0;
}

struct couriers *couriers_new(int fd, struct pool *pool, struct in_flight *in_flight,
                              unsigned threads)
{
    struct couriers *couriers = g_malloc0(sizeof *couriers + threads * sizeof(uv_thread_t));

    couriers->fd = fd;
    couriers->pool = pool;
    couriers->requests = in_flight;
    pthread_mutex_init(&couriers->lock, NULL);
    pthread_cond_init(&couriers->ordered, NULL);
    uv_async_init(task_loop(), &couriers->returned, on_returned);
    couriers->returned.data = couriers;
    while (couriers->thread_count < threads && start_thread(couriers))
        couriers->thread_count++;
    return couriers;
}

void couriers_drain(struct couriers *couriers)
{
    while (couriers->in_flight > 0)
        waitq_wait_uncancellable(&couriers->drained);
}

void couriers_free(struct couriers *couriers)
{
    couriers_drain(couriers);
    pthread_mutex_lock(&couriers->lock);
    couriers->stopping = true;
    pthread_mutex_unlock(&couriers->lock);
    pthread_cond_broadcast(&couriers->ordered);
    for (unsigned i = 0; i < couriers->thread_count; i++)
        uv_thread_join(&couriers->threads[i]);
    task_close_handle(&couriers->returned);
    pthread_cond_destroy(&couriers->ordered);
    pthread_mutex_destroy(&couriers->lock);
    g_free(couriers);
}

static struct reply *reply_new(const struct iovec *iov, size_t count)
{
    struct reply *reply = g_malloc(sizeof *reply + count * sizeof *iov);

    *reply = (struct reply){
        .link.data = reply, .header = *(struct fuse_out_header *)iov[0].iov_base, .count = count};
    memcpy(reply->iov, iov, count * sizeof *iov);
    reply->iov[0].iov_base = &reply->header;
    return reply;
}

bool couriers_take(struct couriers *couriers, const struct iovec *iov, size_t count)
{
    if (couriers->in_flight >= couriers->thread_count * REPLIES_PER_THREAD ||
        iov_length(iov + 1, count - 1) < LEAST_REPLY ||
        !pool_try_pin(couriers->pool, iov + 1, count - 1))
        return false;

    struct reply *reply = reply_new(iov, count);

    couriers->in_flight++;
    couriers->latest = reply;
    pthread_mutex_lock(&couriers->lock);
    g_queue_push_tail_link(&couriers->waiting, &reply->link);
    pthread_mutex_unlock(&couriers->lock);
    pthread_cond_signal(&couriers->ordered);
    return true;
}

void couriers_keep_slot(struct couriers *couriers, struct fuse_in_header *slot)
{
    couriers->latest->slot = slot;
}

bool couriers_are_idle(const struct couriers *couriers)
{
    return couriers->in_flight == 0;
}
