#include "kernel/dispatcher.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/iov.h"
#include "base/log.h"
#include "base/process.h"
#include "kernel/call.h"
#include "kernel/couriers.h"
#include "kernel/dispatcher_state.h"
#include "kernel/op_log.h"
#include "kernel/op_metrics.h"
#include "kernel/operations.h"
#include "kernel/record.h"

/* Requests taken in one turn of the loop, so that a busy mount cannot starve the network. */
#define BATCH 16
#define PATROL_MS 500
/* A trial ends at once, unless it meets a lock. */
#define TRIALS_AT_ONCE 16
/* The pages that a task touches. */
#define TASK_COST (16 * KIB)
/* libfuse 3.14 cannot ask for these. Without the first, lookups in one directory run one at a
 * time. Without the second, the kernel asks about file capabilities before every write. */
#define FLAGS_LIBFUSE_OMITS (FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2)

static void on_readable(uv_poll_t *poll, int status, int events);
static void admit_waiting_calls(uv_idle_t *admitter);

static void *map_buffer(void)
{
    void *buffer = mmap(NULL, DISPATCHER_BUFFER_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (buffer == MAP_FAILED)
        g_error("cannot allocate a buffer for requests: %s", g_strerror(errno));
    return buffer;
}

static bool has_room(const struct dispatcher *dispatcher)
{
    return dispatcher->held < dispatcher->held_max && !dispatcher->paused &&
           !dispatcher->parked.head &&
           (!dispatcher->in_flight || in_flight_has_room(dispatcher->in_flight));
}

static bool may_admit(const struct dispatcher *dispatcher)
{
    return !dispatcher->paused && (dispatcher->parked.head || lanes_may_admit(dispatcher->lanes));
}

void dispatcher_carry_on(struct dispatcher *dispatcher)
{
    if (may_admit(dispatcher))
        uv_idle_start(&dispatcher->admitter, admit_waiting_calls);
    if (dispatcher->ended || dispatcher->reading == has_room(dispatcher))
        return;
    dispatcher->reading = has_room(dispatcher);
    /* A hang-up must be noticed in either case. */
    uv_poll_start(&dispatcher->poll, dispatcher->reading ? UV_READABLE : UV_DISCONNECT,
                  on_readable);
}

/* The borrower has yielded, so it keeps the pages that hold its data. */
static void leave_buffer_to_borrower(struct dispatcher *dispatcher)
{
    struct call *call = g_steal_pointer(&dispatcher->borrower);
    size_t page = getpagesize();

    call->mapped = (call->request->len + page - 1) / page * page;
    if (call->mapped < DISPATCHER_BUFFER_SIZE)
        munmap((char *)call->write + call->mapped, DISPATCHER_BUFFER_SIZE - call->mapped);
    dispatcher->held += call->mapped + TASK_COST;
    dispatcher->buffer = map_buffer();
}

static void drop_write_data(struct call *call)
{
    if (call->mapped > 0) {
        munmap(call->write, call->mapped);
        call->dispatcher->held -= call->mapped + TASK_COST;
    } else if (call->write) {
        call->dispatcher->borrower = NULL;
    }
    call->write = NULL;
    call->mapped = 0;
}

static size_t cost_of(const struct call *call)
{
    return sizeof *call + call->length + (call->dispatcher->in_flight ? SLOT_SIZE : 0);
}

static void end_call(struct call *call)
{
    struct dispatcher *dispatcher = call->dispatcher;

    if (call->request->opcode == FUSE_INIT) {
        dispatcher->ready = true;
        waitq_wake_all(dispatcher->news);
    }
    drop_write_data(call);
    g_queue_unlink(&dispatcher->calls, &call->link);
    dispatcher->held -= cost_of(call);
    if (call->slot)
        in_flight_release(dispatcher->in_flight, call->slot);
    call_free(call);
    waitq_wake_all(&dispatcher->call_ended);
    dispatcher_carry_on(dispatcher);
}

static bool fail_call(struct call *call, int error)
{
    return call_answer_error(call, fuse_session_fd(call->dispatcher->fuse), error);
}

/* One that has yet to start is freed. */
static void cancel(struct call *call)
{
    call->cancelled = true;
    if (call->task) {
        task_cancel(call->task);
        return;
    }
    if (!call->abandoned)
        fail_call(call, ECANCELED);
    if (call->state == CALL_PARKED)
        g_queue_unlink(&call->dispatcher->parked, &call->ticket.link);
    else
        lanes_withdraw(call->dispatcher->lanes, &call->ticket);
    end_call(call);
}

/* The handler's own reply, later, fails with ENOENT. A change carries on if it has begun, and
 * so does a commit that has yet to. */
static void abandon(struct call *call)
{
    uint32_t opcode = call->request->opcode;
    bool is_moot =
        call_is_harmless(call) || (!call->task && opcode != FUSE_RELEASE && opcode != FUSE_FSYNC);

    call->abandoned = true;
    if (fail_call(call, EINTR) && is_moot)
        cancel(call);
}

/* A process cannot die while it waits for our reply, and retries have no end. The kernel reports
 * only a caller's first signal, and none for direct I/O, so callers are looked at instead. */
static void release_dying_callers(uv_timer_t *patrol)
{
    struct dispatcher *dispatcher = patrol->data;

    for (GList *link = dispatcher->calls.head, *next; link; link = next) {
        struct call *call = link->data;
        bool is_slow = call->waited && !call->abandoned;

        next = link->next;
        call->waited = true;
        if (is_slow && call->request->pid > 0 && process_is_dying(call->request->pid))
            abandon(call);
    }
    if (g_queue_is_empty(&dispatcher->calls))
        uv_timer_stop(patrol);
}

static struct call *find_call(const struct dispatcher *dispatcher, uint64_t unique)
{
    for (const GList *link = dispatcher->calls.tail; link; link = link->prev)
        if (((struct call *)link->data)->request->unique == unique)
            return link->data;
    return NULL;
}

static struct call *own_call(const struct dispatcher *dispatcher)
{
    const GList *link = dispatcher->calls.tail;

    while (((struct call *)link->data)->task != task_self())
        link = link->prev;
    return link->data;
}

/* A change is not interrupted, since its caller could not tell whether it had been made. */
static void interrupt(struct dispatcher *dispatcher, const struct fuse_interrupt_in *request)
{
    struct call *call = find_call(dispatcher, request->unique);

    if (!call || (!dispatcher->interruptible && call->request->opcode != FUSE_SETLKW))
        return;
    if (!call->abandoned && (call_is_harmless(call) || call->request->opcode == FUSE_FSYNC))
        abandon(call);
}

void dispatcher_park(struct call *call)
{
    call->state = CALL_PARKED;
    g_queue_push_tail_link(&call->dispatcher->parked, &call->ticket.link);
}

static void wait_for_a_place(struct call *call)
{
    call->state = CALL_WAITING;
    call->task = NULL;
    call->failed_trial = false;
    if (call->recalled)
        dispatcher_park(call);
    else
        lanes_enqueue(call->dispatcher->lanes, &call->ticket);
    call->recalled = false;
    if (call->cancelled || call->abandoned)
        cancel(call);
    else
        dispatcher_carry_on(call->dispatcher);
}

static void begin_trial(struct call *call)
{
    call->state = CALL_ON_TRIAL;
    call->dispatcher->trials++;
    task_cancel(call->task);
}

static TASK_FN void run_handler(struct call *call)
{
    struct dispatcher *dispatcher = call->dispatcher;
    const struct fuse_in_header *request = call->request;
    struct fuse_buf buffer = {.size = call->write ? request->len : call->length,
                              .mem = call->write ?: call->request};

    if (request->opcode == FUSE_INTERRUPT)
        interrupt(dispatcher, (const void *)(request + 1));
    else if (ids_are_known(dispatcher->ids, request))
        fuse_session_process_buf(dispatcher->fuse, &buffer);
    else if (fail_call(call, ESTALE))
        metrics_count_op_error(fs_op_of(request->opcode), ESTALE);
}

static TASK_FN void run_call(void *arg)
{
    struct call *call = arg;
    struct dispatcher *dispatcher = call->dispatcher;

    call->task = task_self();
    if (call->state == CALL_WAITING)
        begin_trial(call);
    run_handler(call);
    if (call->state == CALL_PLACED)
        lanes_leave(dispatcher->lanes, &call->ticket);
    dispatcher->trials -= call->state == CALL_ON_TRIAL;
    if (call->failed_trial)
        wait_for_a_place(call);
    else
        end_call(call);
}

static void start(struct call *call)
{
    struct dispatcher *dispatcher = call->dispatcher;

    call->state = CALL_WAITING;
    if (call->write) {
        call->state = CALL_STORING;
        dispatcher->borrower = call;
    } else if (lanes_try_enter(dispatcher->lanes, &call->ticket)) {
        call->state = CALL_PLACED;
    } else if (!call_is_worth_a_trial(call) || dispatcher->trials >= TRIALS_AT_ONCE) {
        wait_for_a_place(call);
        return;
    }
    task_enter(run_call, call);
    if (dispatcher->borrower)
        leave_buffer_to_borrower(dispatcher);
}

static void admit_waiting_calls(uv_idle_t *admitter)
{
    struct dispatcher *dispatcher = admitter->data;
    struct ticket *ticket;

    while (!dispatcher->paused && dispatcher->parked.head)
        start(g_queue_pop_head_link(&dispatcher->parked)->data);
    for (int i = 0; i < BATCH && !dispatcher->paused && (ticket = lanes_admit(dispatcher->lanes));
         i++) {
        struct call *call = ticket->link.data;

        g_queue_unlink(&dispatcher->calls, &call->link);
        g_queue_push_tail_link(&dispatcher->calls, &call->link);
        call->state = CALL_PLACED;
        task_enter(run_call, call);
    }
    uv_idle_stop(admitter);
    dispatcher_carry_on(dispatcher);
}

struct call *dispatcher_add_call(struct dispatcher *dispatcher, struct fuse_in_header *request,
                                 struct fuse_in_header *slot)
{
    struct call *call = call_new(dispatcher, request);

    call->slot = slot;
    if (request->opcode == FUSE_INIT && !dispatcher->handshake)
        dispatcher->handshake = g_bytes_new(request, request->len);
    if (log_threshold <= SEVERITY_DEBUG)
        call->description = op_log_describe(dispatcher->ids, request);
    g_queue_push_tail_link(&dispatcher->calls, &call->link);
    dispatcher->held += cost_of(call);
    if (!uv_is_active((uv_handle_t *)&dispatcher->patrol))
        uv_timer_start(&dispatcher->patrol, release_dying_callers, PATROL_MS, PATROL_MS);
    return call;
}

static void end(struct dispatcher *dispatcher)
{
    uv_poll_stop(&dispatcher->poll);
    dispatcher->ended = true;
    waitq_wake_all(dispatcher->news);
}

static bool receive(struct dispatcher *dispatcher, struct fuse_in_header **slot)
{
    int fd = fuse_session_fd(dispatcher->fuse);
    ssize_t got = dispatcher->in_flight
                      ? in_flight_read(dispatcher->in_flight, fd, dispatcher->buffer,
                                       DISPATCHER_BUFFER_SIZE, slot)
                      : read(fd, dispatcher->buffer, DISPATCHER_BUFFER_SIZE);

    if (got > 0)
        return true;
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
    struct fuse_in_header *slot = NULL;

    if (status < 0) {
        end(dispatcher);
        return;
    }
    for (int i = 0; i < BATCH && has_room(dispatcher) && receive(dispatcher, &slot); i++)
        start(dispatcher_add_call(dispatcher, dispatcher->buffer, slot));
    dispatcher_carry_on(dispatcher);
}

bool dispatcher_write_is_stored(const struct dispatcher *dispatcher)
{
    return !own_call(dispatcher)->write;
}

void dispatcher_release_write(struct dispatcher *dispatcher)
{
    drop_write_data(own_call(dispatcher));
    dispatcher_carry_on(dispatcher);
}

void dispatcher_begin_throttling(struct dispatcher *dispatcher)
{
    struct call *call = own_call(dispatcher);

    if (call->state == CALL_PLACED ||
        (!dispatcher->paused && lanes_try_enter(dispatcher->lanes, &call->ticket)))
        call->state = CALL_PLACED;
    else
        begin_trial(call);
}

bool dispatcher_request_clears_set_id(const struct dispatcher *dispatcher)
{
    return call_clears_set_id(own_call(dispatcher));
}

void dispatcher_expire_attributes(struct dispatcher *dispatcher, fuse_ino_t ino)
{
    fuse_lowlevel_notify_inval_inode(dispatcher->fuse, ino, -1, 0);
}

struct notification {
    struct fuse_session *fuse;
    fuse_ino_t ino;
    const char *name; /* in that directory; NULL for the inode itself */
};

/* That threads are waiting on. One may outlast its dispatcher. */
static unsigned notifications;

bool dispatcher_is_notifying(void)
{
    return notifications > 0;
}

static int invalidate(void *arg)
{
    const struct notification *of = arg;

    if (of->name)
        return fuse_lowlevel_notify_inval_entry(of->fuse, of->ino, of->name, strlen(of->name));
    return fuse_lowlevel_notify_inval_inode(of->fuse, of->ino, 0, 0);
}

void dispatcher_drop_name(struct dispatcher *dispatcher, fuse_ino_t dir, const char *name)
{
    notifications++;
    task_offload(invalidate, &(struct notification){dispatcher->fuse, dir, name});
    notifications--;
}

void dispatcher_drop_pages(struct dispatcher *dispatcher, fuse_ino_t ino)
{
    dispatcher_drop_name(dispatcher, ino, NULL);
}

/* False if the reply must be held back, since it comes of being on trial. */
static bool note_reply(const struct dispatcher *dispatcher, const struct iovec *iov, int count)
{
    const struct fuse_out_header *reply = iov[0].iov_base;
    bool is_suspect = task_self() && task_saw_cancellation();
    bool matters = is_suspect || reply->error < 0 || log_threshold <= SEVERITY_DEBUG;
    struct call *call = matters ? find_call(dispatcher, reply->unique) : NULL;

    if (!call)
        return true;
    if (is_suspect && (call->state == CALL_ON_TRIAL || call->recalled)) {
        call->failed_trial = true;
        return false;
    }
    if (reply->error < 0)
        metrics_count_op_error(fs_op_of(call->request->opcode), -reply->error);
    call_log_reply(call, iov, count);
    return true;
}

/* The first reply that libfuse sends is the one to INIT. */
static ssize_t send_reply(int fd, struct iovec *iov, int count, void *userdata)
{
    static bool initialised;
    struct dispatcher *dispatcher = ((struct kernel_context *)userdata)->dispatcher;

    /* A notification, which may come from any thread. */
    if (((const struct fuse_out_header *)iov[0].iov_base)->unique == 0)
        return writev(fd, iov, count);
    if (!note_reply(dispatcher, iov, count)) {
        /* As if the caller had gone, so that the handler takes back what it would have given. */
        errno = ENOENT;
        return -1;
    }
    if (!initialised && count == 2 && iov[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE)
        ((struct fuse_init_out *)iov[1].iov_base)->flags |= FLAGS_LIBFUSE_OMITS;
    initialised = true;
    record_flush(dispatcher->ids->record);
    if (!task_self() || !couriers_take(dispatcher->couriers, iov, count))
        return writev(fd, iov, count);
    if (dispatcher->in_flight)
        couriers_keep_slot(dispatcher->couriers, g_steal_pointer(&own_call(dispatcher)->slot));
    return (ssize_t)iov_length(iov, count);
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *userdata)
{
    return read(fd, buffer, size);
}

struct dispatcher *dispatcher_new(struct fuse_session *fuse, const struct ids *ids,
                                  const struct budget *budget, struct pool *pool,
                                  struct in_flight *in_flight, struct waitq *news)
{
    static const struct fuse_custom_io io = {.writev = send_reply, .read = read_request};
    struct dispatcher *dispatcher = g_new(struct dispatcher, 1);

    *dispatcher = (struct dispatcher){
        .fuse = fuse,
        .ids = ids,
        .news = news,
        .in_flight = in_flight,
        .poll.data = dispatcher,
        .patrol.data = dispatcher,
        .admitter.data = dispatcher,
        .buffer = map_buffer(),
        .lanes = lanes_new(budget->calls, budget->calls_on_one_file),
        .couriers = couriers_new(fuse_session_fd(fuse), pool, in_flight, budget->couriers),
        .held_max = budget->request_bytes};
    fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse));
    uv_timer_init(task_loop(), &dispatcher->patrol);
    uv_idle_init(task_loop(), &dispatcher->admitter);
    uv_poll_init(task_loop(), &dispatcher->poll, fuse_session_fd(fuse));
    dispatcher_carry_on(dispatcher);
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

static void cancel_calls(struct dispatcher *dispatcher, bool changes_too)
{
    for (GList *link = dispatcher->calls.head, *next; link; link = next) {
        next = link->next;
        if (changes_too || call_is_harmless(link->data))
            cancel(link->data);
    }
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    dispatcher->ended = true;
    task_close_handle(&dispatcher->poll);
    cancel_calls(dispatcher, false);
    while (dispatcher->calls.head && waitq_wait(&dispatcher->call_ended, FOREVER) == 0)
        continue;
    cancel_calls(dispatcher, true);
    while (dispatcher->calls.head)
        waitq_wait_uncancellable(&dispatcher->call_ended);
    couriers_free(dispatcher->couriers);
    g_clear_pointer(&dispatcher->handshake, g_bytes_unref);
    task_close_handle(&dispatcher->patrol);
    task_close_handle(&dispatcher->admitter);
    lanes_free(dispatcher->lanes);
    munmap(dispatcher->buffer, DISPATCHER_BUFFER_SIZE);
    g_free(dispatcher);
}
