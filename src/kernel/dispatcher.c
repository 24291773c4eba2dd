#include "kernel/channel.h"

#include <errno.h>
#include <linux/fuse.h>
#include <unistd.h>

#include "base/log.h"
#include "base/process.h"
#include "kernel/meter.h"
#include "kernel/operations.h"

#define BUFFER_SIZE (CHANNEL_MAX_WRITE + 4 * KIB)
/* Requests taken in one turn of the loop, so that a busy mount cannot starve the network. */
#define BATCH 16
#define PATROL_MS 500
/* libfuse 3.14 cannot ask for these. Without the first, lookups in one directory run one at a
 * time. Without the second, the kernel asks about file capabilities before every write. */
#define FLAGS_LIBFUSE_OMITS (FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2)

struct channel {
    struct fuse_session *fuse;
    struct waitq *news;
    uv_poll_t poll;
    uv_timer_t patrol;
    char *buffer;
    size_t length; /* of the request in `buffer` */
    GQueue calls;  /* oldest first */
    struct waitq call_ended;
    bool buffer_lent; /* to a WRITE */
    bool interruptible;
    bool ready;
    bool ended;
};

struct call {
    struct fuse_in_header header;
    struct task *task;
    GList link;
    bool waited; /* it was here at the last patrol */
    bool abandoned;
};

static bool is_harmless(const struct call *call)
{
    switch (call->header.opcode) {
    case FUSE_LOOKUP:
    case FUSE_GETATTR:
    case FUSE_READLINK:
    case FUSE_READ:
    case FUSE_READDIR:
    case FUSE_READDIRPLUS:
        return true;
    default:
        return false;
    }
}

static void cancel_if_harmless(const struct call *call)
{
    if (is_harmless(call))
        task_cancel(call->task);
}

/* Answers behind libfuse's back. The handler's own reply, later, fails with ENOENT. */
static void abandon(struct channel *channel, struct call *call)
{
    struct fuse_out_header reply = {
        .len = sizeof reply, .error = -EINTR, .unique = call->header.unique};

    call->abandoned = true;
    if (write(fuse_session_fd(channel->fuse), &reply, sizeof reply) > 0)
        cancel_if_harmless(call);
}

/* A process cannot die while it waits for our reply, and retries have no end. The kernel reports
 * only a caller's first signal, and none for direct I/O, so callers are looked at instead. */
static void release_dying_callers(uv_timer_t *patrol)
{
    struct channel *channel = patrol->data;

    for (GList *link = channel->calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (call->waited && !call->abandoned && call->header.pid > 0 &&
            process_is_dying(call->header.pid))
            abandon(channel, call);
        call->waited = true;
    }
    if (g_queue_is_empty(&channel->calls))
        uv_timer_stop(patrol);
}

/* A change is not interrupted, since its caller could not tell whether it had been made. */
static void interrupt(struct channel *channel, const struct fuse_interrupt_in *request)
{
    for (GList *link = channel->calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (call->header.unique == request->unique && !call->abandoned &&
            (is_harmless(call) || call->header.opcode == FUSE_FSYNC))
            abandon(channel, call);
    }
}

static TASK_FN void run_call(void *arg)
{
    struct channel *channel = arg;
    struct call call = {.header = *(struct fuse_in_header *)channel->buffer,
                        .task = task_self(),
                        .link.data = &call};
    g_autofree void *copy =
        call.header.opcode == FUSE_WRITE ? NULL : g_memdup2(channel->buffer, channel->length);
    struct fuse_buf request = {.size = channel->length, .mem = copy ?: channel->buffer};
    int64_t began = g_get_monotonic_time();

    if (call.header.opcode == FUSE_INTERRUPT && channel->interruptible)
        interrupt(channel, (const void *)(channel->buffer + sizeof call.header));
    channel->buffer_lent = !copy;
    g_queue_push_tail_link(&channel->calls, &call.link);
    fuse_session_process_buf(channel->fuse, &request);
    g_queue_unlink(&channel->calls, &call.link);
    metrics_count_op(fs_op_of(call.header.opcode), g_get_monotonic_time() - began);
    waitq_wake_all(&channel->call_ended);
    if (call.header.opcode == FUSE_INIT) {
        channel->ready = true;
        waitq_wake_all(channel->news);
    }
}

static void end(struct channel *channel)
{
    uv_poll_stop(&channel->poll);
    channel->ended = true;
    waitq_wake_all(channel->news);
}

static bool receive(struct channel *channel)
{
    ssize_t length = read(fuse_session_fd(channel->fuse), channel->buffer, BUFFER_SIZE);

    if (length > 0) {
        channel->length = length;
        return true;
    }
    /* ENOENT: the request was withdrawn. */
    if (errno == EAGAIN || errno == EINTR || errno == ENOENT)
        return false;
    if (errno != ENODEV && errno != ECONNABORTED)
        log_error("cannot read from /dev/fuse: %s", g_strerror(errno));
    end(channel);
    return false;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;

    if (status < 0) {
        end(channel);
        return;
    }
    for (int i = 0; i < BATCH && !channel->buffer_lent && receive(channel); i++)
        task_enter(run_call, channel);
    if (channel->buffer_lent)
        uv_poll_stop(poll);
    if (channel->calls.head && !uv_is_active((uv_handle_t *)&channel->patrol))
        uv_timer_start(&channel->patrol, release_dying_callers, PATROL_MS, PATROL_MS);
}

void channel_release_write(struct channel *channel)
{
    channel->buffer_lent = false;
    if (!channel->ended && !uv_is_active((uv_handle_t *)&channel->poll))
        uv_poll_start(&channel->poll, UV_READABLE, on_readable);
}

static void count_failure(const struct channel *channel, const struct fuse_out_header *reply)
{
    for (const GList *link = channel->calls.tail; link; link = link->prev) {
        const struct call *call = link->data;

        if (call->header.unique == reply->unique) {
            metrics_count_op_error(fs_op_of(call->header.opcode), -reply->error);
            return;
        }
    }
}

bool channel_request_clears_set_id(const struct channel *channel)
{
    const struct fuse_in_header *header = (const void *)channel->buffer;
    const void *body = header + 1;

    switch (header->opcode) {
    case FUSE_WRITE:
        return ((const struct fuse_write_in *)body)->write_flags & FUSE_WRITE_KILL_SUIDGID;
    case FUSE_OPEN:
        return ((const struct fuse_open_in *)body)->open_flags & FUSE_OPEN_KILL_SUIDGID;
    case FUSE_SETATTR: {
        uint32_t valid = ((const struct fuse_setattr_in *)body)->valid;

        /* One that sets nothing goes ahead of a change that has no flag, such as fallocate. */
        return valid == 0 || (valid & FATTR_KILL_SUIDGID);
    }
    default:
        return false;
    }
}

void channel_expire_attributes(struct channel *channel, fuse_ino_t ino)
{
    fuse_lowlevel_notify_inval_inode(channel->fuse, ino, -1, 0);
}

/* The first reply that libfuse sends is the one to INIT. */
static ssize_t send_reply(int fd, struct iovec *iov, int count, void *userdata)
{
    static bool initialised;
    const struct fuse_out_header *reply = iov[0].iov_base;

    if (reply->error < 0)
        count_failure(((struct kernel_context *)userdata)->channel, reply);
    if (!initialised && count == 2 && iov[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE)
        ((struct fuse_init_out *)iov[1].iov_base)->flags |= FLAGS_LIBFUSE_OMITS;
    initialised = true;
    return writev(fd, iov, count);
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *userdata)
{
    return read(fd, buffer, size);
}

struct channel *channel_new(struct fuse_session *fuse, struct waitq *news)
{
    static const struct fuse_custom_io io = {.writev = send_reply, .read = read_request};
    struct channel *channel = g_new(struct channel, 1);

    *channel = (struct channel){.fuse = fuse,
                                .news = news,
                                .poll.data = channel,
                                .patrol.data = channel,
                                .buffer = g_malloc(BUFFER_SIZE)};
    fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse));
    uv_timer_init(task_loop(), &channel->patrol);
    uv_poll_init(task_loop(), &channel->poll, fuse_session_fd(fuse));
    uv_poll_start(&channel->poll, UV_READABLE, on_readable);
    return channel;
}

void channel_allow_interrupts(struct channel *channel)
{
    channel->interruptible = true;
}

bool channel_is_ready(const struct channel *channel)
{
    return channel->ready;
}

bool channel_has_ended(const struct channel *channel)
{
    return channel->ended;
}

void channel_free(struct channel *channel)
{
    channel->ended = true;
    task_close_handle(&channel->poll);
    for (GList *link = channel->calls.head; link; link = link->next)
        cancel_if_harmless(link->data);
    while (channel->calls.head && waitq_wait(&channel->call_ended, FOREVER) == 0)
        continue;
    for (GList *link = channel->calls.head; link; link = link->next)
        task_cancel(((struct call *)link->data)->task);
    while (channel->calls.head)
        waitq_wait_uncancellable(&channel->call_ended);
    task_close_handle(&channel->patrol);
    g_free(channel->buffer);
    g_free(channel);
}
