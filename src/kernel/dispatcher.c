#include "kernel/dispatcher.h"

#include <errno.h>
#include <linux/fuse.h>
#include <unistd.h>

#include "base/log.h"
#include "base/process.h"
#include "kernel/op_log.h"
#include "kernel/op_metrics.h"
#include "kernel/operations.h"

#define BUFFER_SIZE (DISPATCHER_MAX_WRITE + 4 * KIB)
/* Requests taken in one turn of the loop, so that a busy mount cannot starve the network. */
#define BATCH 16
#define PATROL_MS 500
/* libfuse 3.14 cannot ask for these. Without the first, lookups in one directory run one at a
 * time. Without the second, the kernel asks about file capabilities before every write. */
#define FLAGS_LIBFUSE_OMITS (FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2)

struct dispatcher {
    struct fuse_session *fuse;
    const struct ids *ids;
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
    int64_t began;
    char *description; /* for the debug log, until it is answered; otherwise NULL */
    bool waited;       /* it was here at the last patrol */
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

static void log_reply(struct call *call, const struct iovec *reply, int count)
{
    if (call->description)
        op_log_reply(call->header.opcode, call->description, reply, count,
                     g_get_monotonic_time() - call->began);
    g_clear_pointer(&call->description, g_free);
}

/* Answers behind libfuse's back. False if the kernel no longer waits for an answer. */
static bool fail_call(const struct dispatcher *dispatcher, struct call *call, int error)
{
    struct fuse_out_header reply = {
        .len = sizeof reply, .error = -error, .unique = call->header.unique};

    log_reply(call, &(struct iovec){&reply, sizeof reply}, 1);
    return write(fuse_session_fd(dispatcher->fuse), &reply, sizeof reply) > 0;
}

/* The handler's own reply, later, fails with ENOENT. */
static void abandon(struct dispatcher *dispatcher, struct call *call)
{
    call->abandoned = true;
    if (fail_call(dispatcher, call, EINTR))
        cancel_if_harmless(call);
}

/* A process cannot die while it waits for our reply, and retries have no end. The kernel reports
 * only a caller's first signal, and none for direct I/O, so callers are looked at instead. */
static void release_dying_callers(uv_timer_t *patrol)
{
    struct dispatcher *dispatcher = patrol->data;

    for (GList *link = dispatcher->calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (call->waited && !call->abandoned && call->header.pid > 0 &&
            process_is_dying(call->header.pid))
            abandon(dispatcher, call);
        call->waited = true;
    }
    if (g_queue_is_empty(&dispatcher->calls))
        uv_timer_stop(patrol);
}

/* A change is not interrupted, since its caller could not tell whether it had been made. */
static void interrupt(struct dispatcher *dispatcher, const struct fuse_interrupt_in *request)
{
    for (GList *link = dispatcher->calls.head; link; link = link->next) {
        struct call *call = link->data;

        if (call->header.unique == request->unique && !call->abandoned &&
            (is_harmless(call) || call->header.opcode == FUSE_FSYNC))
            abandon(dispatcher, call);
    }
}

static TASK_FN void run_handler(struct dispatcher *dispatcher, struct call *call)
{
    g_autofree void *copy = call->header.opcode == FUSE_WRITE
                                ? NULL
                                : g_memdup2(dispatcher->buffer, dispatcher->length);
    struct fuse_buf request = {.size = dispatcher->length, .mem = copy ?: dispatcher->buffer};

    dispatcher->buffer_lent = !copy;
    g_queue_push_tail_link(&dispatcher->calls, &call->link);
    fuse_session_process_buf(dispatcher->fuse, &request);
    g_queue_unlink(&dispatcher->calls, &call->link);
}

static TASK_FN void run_call(void *arg)
{
    struct dispatcher *dispatcher = arg;
    const struct fuse_in_header *request = (const void *)dispatcher->buffer;
    struct call call = {.header = *request,
                        .task = task_self(),
                        .link.data = &call,
                        .began = g_get_monotonic_time()};

    if (log_threshold <= SEVERITY_DEBUG)
        call.description = op_log_describe(dispatcher->ids, request);
    if (request->opcode == FUSE_INTERRUPT && dispatcher->interruptible)
        interrupt(dispatcher, (const void *)(request + 1));
    if (ids_are_known(dispatcher->ids, request))
        run_handler(dispatcher, &call);
    else if (fail_call(dispatcher, &call, ESTALE))
        metrics_count_op_error(fs_op_of(request->opcode), ESTALE);
    metrics_count_op(fs_op_of(call.header.opcode), g_get_monotonic_time() - call.began);
    g_free(call.description);
    waitq_wake_all(&dispatcher->call_ended);
    if (call.header.opcode == FUSE_INIT) {
        dispatcher->ready = true;
        waitq_wake_all(dispatcher->news);
    }
}

static void end(struct dispatcher *dispatcher)
{
    uv_poll_stop(&dispatcher->poll);
    dispatcher->ended = true;
    waitq_wake_all(dispatcher->news);
}

static bool receive(struct dispatcher *dispatcher)
{
    ssize_t length = read(fuse_session_fd(dispatcher->fuse), dispatcher->buffer, BUFFER_SIZE);

    if (length > 0) {
        dispatcher->length = length;
        return true;
    }
    /* ENOENT: the request was withdrawn. */
    if (errno == EAGAIN || errno == EINTR || errno == ENOENT)
        return false;
    if (errno != ENODEV && errno != ECONNABORTED)
        log_error("cannot read from /dev/fuse: %s", g_strerror(errno));
    end(dispatcher);
    return false;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct dispatcher *dispatcher = poll->data;

    if (status < 0) {
        end(dispatcher);
        return;
    }
    for (int i = 0; i < BATCH && !dispatcher->buffer_lent && receive(dispatcher); i++)
        task_enter(run_call, dispatcher);
    if (dispatcher->buffer_lent)
        uv_poll_stop(poll);
    if (dispatcher->calls.head && !uv_is_active((uv_handle_t *)&dispatcher->patrol))
        uv_timer_start(&dispatcher->patrol, release_dying_callers, PATROL_MS, PATROL_MS);
}

void dispatcher_release_write(struct dispatcher *dispatcher)
{
    dispatcher->buffer_lent = false;
    if (!dispatcher->ended && !uv_is_active((uv_handle_t *)&dispatcher->poll))
        uv_poll_start(&dispatcher->poll, UV_READABLE, on_readable);
}

static void note_reply(const struct dispatcher *dispatcher, const struct iovec *iov, int count)
{
    const struct fuse_out_header *reply = iov[0].iov_base;

    for (const GList *link = dispatcher->calls.tail; link; link = link->prev) {
        struct call *call = link->data;

        if (call->header.unique != reply->unique)
            continue;
        if (reply->error < 0)
            metrics_count_op_error(fs_op_of(call->header.opcode), -reply->error);
        log_reply(call, iov, count);
        return;
    }
}

bool dispatcher_request_clears_set_id(const struct dispatcher *dispatcher)
{
    const struct fuse_in_header *header = (const void *)dispatcher->buffer;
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

void dispatcher_expire_attributes(struct dispatcher *dispatcher, fuse_ino_t ino)
{
    fuse_lowlevel_notify_inval_inode(dispatcher->fuse, ino, -1, 0);
}

/* The first reply that libfuse sends is the one to INIT. */
static ssize_t send_reply(int fd, struct iovec *iov, int count, void *userdata)
{
    static bool initialised;
    const struct fuse_out_header *reply = iov[0].iov_base;

    if (reply->error < 0 || log_threshold <= SEVERITY_DEBUG)
        note_reply(((struct kernel_context *)userdata)->dispatcher, iov, count);
    if (!initialised && count == 2 && iov[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE)
        ((struct fuse_init_out *)iov[1].iov_base)->flags |= FLAGS_LIBFUSE_OMITS;
    initialised = true;
    return writev(fd, iov, count);
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *userdata)
{
    return read(fd, buffer, size);
}

struct dispatcher *dispatcher_new(struct fuse_session *fuse, const struct ids *ids,
                                  struct waitq *news)
{
    static const struct fuse_custom_io io = {.writev = send_reply, .read = read_request};
    struct dispatcher *dispatcher = g_new(struct dispatcher, 1);

    *dispatcher = (struct dispatcher){.fuse = fuse,
                                      .ids = ids,
                                      .news = news,
                                      .poll.data = dispatcher,
                                      .patrol.data = dispatcher,
                                      .buffer = g_malloc(BUFFER_SIZE)};
    fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse));
    uv_timer_init(task_loop(), &dispatcher->patrol);
    uv_poll_init(task_loop(), &dispatcher->poll, fuse_session_fd(fuse));
    uv_poll_start(&dispatcher->poll, UV_READABLE, on_readable);
    return dispatcher;
}

void dispatcher_allow_interrupts(struct dispatcher *dispatcher)
{
    dispatcher->interruptible = true;
}

bool dispatcher_is_ready(const struct dispatcher *dispatcher)
{
    return dispatcher->ready;
}

bool dispatcher_has_ended(const struct dispatcher *dispatcher)
{
    return dispatcher->ended;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    dispatcher->ended = true;
    task_close_handle(&dispatcher->poll);
    for (GList *link = dispatcher->calls.head; link; link = link->next)
        cancel_if_harmless(link->data);
    while (dispatcher->calls.head && waitq_wait(&dispatcher->call_ended, FOREVER) == 0)
        continue;
    for (GList *link = dispatcher->calls.head; link; link = link->next)
        task_cancel(((struct call *)link->data)->task);
    while (dispatcher->calls.head)
        waitq_wait_uncancellable(&dispatcher->call_ended);
    task_close_handle(&dispatcher->patrol);
    g_free(dispatcher->buffer);
    g_free(dispatcher);
}
