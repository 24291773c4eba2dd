#include "kernel/dispatcher/dispatcher.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/dispatcher/call.h"
#include "kernel/dispatcher/couriers.h"
#include "kernel/dispatcher/op_log.h"
#include "kernel/dispatcher/op_metrics.h"
#include "kernel/dispatcher/state.h"

/* Requests taken in one turn of the loop, so that a busy mount cannot starve the network. */
#define BATCH 16
/* A trial ends at once, unless it meets a lock. */
#define TRIALS_AT_ONCE 16
/* The pages that a task touches. */
#define TASK_COST (16 * KIB)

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

bool dispatcher_fail_call(struct call *call, int error)
{
    return call_answer_error(call, fuse_session_fd(call->dispatcher->fuse), error);
}

void dispatcher_cancel_call(struct call *call)
{
    call->cancelled = true;
    if (call->task) {
        task_cancel(call->task);
        return;
    }
    if (!call->abandoned)
        dispatcher_fail_call(call, ECANCELED);
    if (call->state == CALL_PARKED)
        g_queue_unlink(&call->dispatcher->parked, &call->ticket.link);
    else
        lanes_withdraw(call->dispatcher->lanes, &call->ticket);
    end_call(call);
}

struct call *dispatcher_find_call(const struct dispatcher *dispatcher, uint64_t unique)
{
    for (const GList *link = dispatcher->calls.tail; link; link = link->prev)
        if (((struct call *)link->data)->request->unique == unique)
            return link->data;
    return NULL;
}

struct call *dispatcher_own_call(const struct dispatcher *dispatcher)
{
    const GList *link = dispatcher->calls.tail;

    while (((struct call *)link->data)->task != task_self())
        link = link->prev;
    return link->data;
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
        dispatcher_cancel_call(call);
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
        patrol_interrupt(dispatcher, (const void *)(request + 1));
    else if (ids_are_known(dispatcher->ids, request))
        fuse_session_process_buf(dispatcher->fuse, &buffer);
    else if (dispatcher_fail_call(call, ESTALE))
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
    patrol_begin(dispatcher);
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
    return !dispatcher_own_call(dispatcher)->write;
}

void dispatcher_release_write(struct dispatcher *dispatcher)
{
    drop_write_data(dispatcher_own_call(dispatcher));
    dispatcher_carry_on(dispatcher);
}

void dispatcher_begin_throttling(struct dispatcher *dispatcher)
{
    struct call *call = dispatcher_own_call(dispatcher);

    if (call->state == CALL_PLACED ||
        (!dispatcher->paused && lanes_try_enter(dispatcher->lanes, &call->ticket)))
        call->state = CALL_PLACED;
    else
        begin_trial(call);
}

bool dispatcher_request_clears_set_id(const struct dispatcher *dispatcher)
{
    return call_clears_set_id(dispatcher_own_call(dispatcher));
}

struct dispatcher *dispatcher_new(struct fuse_session *fuse, const struct ids *ids,
                                  const struct budget *budget, struct pool *pool,
                                  struct in_flight *in_flight, struct waitq *news)
{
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
    replies_attach(dispatcher);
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
            dispatcher_cancel_call(link->data);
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
