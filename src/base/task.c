#include "base/task.h"

#include <errno.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/sanitizer.h"

#define SPARE_TASKS 32

struct task {
    ucontext_t context;
    struct fiber fiber;
    TASK_FN void (*fn)(void *);
    void *arg;
    GList link;               /* in the ready queue, the spare list or `waiting_in` */
    struct waitq *waiting_in; /* NULL unless suspended in a wait */
    uv_timer_t timer;
    int wake_result;
    bool cancellable;
    bool cancelled;
    bool saw_cancellation;
    bool finished;
};

static struct {
    uv_loop_t loop;
    uv_idle_t runner;
    ucontext_t context;
    struct fiber fiber;
    struct task *current;
    GQueue ready;
    GQueue spare;
    sigset_t signal_mask; /* for every context, each of which would otherwise bring its own */
} scheduler;

uv_loop_t *task_loop(void)
{
    return &scheduler.loop;
}

struct task *task_self(void)
{
    return scheduler.current;
}

void task_mask_signals(int how, const sigset_t *signals)
{
    pthread_sigmask(how, signals, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &scheduler.signal_mask);
}

static TASK_FN void yield(void)
{
    struct task *task = scheduler.current;

    scheduler.context.uc_sigmask = scheduler.signal_mask;
    fiber_leave(&task->fiber, &scheduler.fiber);
    swapcontext(&task->context, &scheduler.context);
    fiber_arrive(&task->fiber, &scheduler.fiber);
}

/* A finished task parks here, so reusing it needs no new context. */
static TASK_FN void trampoline(void)
{
    struct task *task = scheduler.current;

    fiber_arrive(&task->fiber, &scheduler.fiber);
    for (;;) {
        task->fn(task->arg);
        task->finished = true;
        yield();
    }
}

static struct task *task_new(void)
{
    struct task *task = g_new0(struct task, 1);
    void *stack = mmap(NULL, TASK_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED || mprotect(stack, getpagesize(), PROT_NONE) != 0)
        g_error("cannot allocate a task stack: %s", g_strerror(errno));
    fiber_init(&task->fiber, stack, TASK_STACK_SIZE);
    getcontext(&task->context);
    task->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = TASK_STACK_SIZE};
    makecontext(&task->context, trampoline, 0);
    /* Only makecontext needs this, and ASan would wipe the stack's shadow at every switch. */
    task->context.uc_stack = (stack_t){0};
    uv_timer_init(&scheduler.loop, &task->timer);
    task->timer.data = task;
    task->link.data = task;
    return task;
}

static void on_task_closed(uv_handle_t *timer)
{
    struct task *task = timer->data;

    fiber_destroy(&task->fiber);
    munmap((void *)task->fiber.stack, TASK_STACK_SIZE);
    g_free(task);
}

static struct task *task_prepare(TASK_FN void (*fn)(void *), void *arg)
{
    GList *spare = g_queue_pop_head_link(&scheduler.spare);
    struct task *task = spare ? spare->data : task_new();

    task->fn = fn;
    task->arg = arg;
    task->cancelled = false;
    task->saw_cancellation = false;
    task->finished = false;
    return task;
}

static void resume(struct task *task)
{
    g_assert(!scheduler.current);
    scheduler.current = task;
    task->context.uc_sigmask = scheduler.signal_mask;
    fiber_leave(&scheduler.fiber, &task->fiber);
    swapcontext(&scheduler.context, &task->context);
    fiber_arrive(&scheduler.fiber, NULL);
    scheduler.current = NULL;

    if (!task->finished)
        return;
    if (scheduler.spare.length < SPARE_TASKS)
        g_queue_push_head_link(&scheduler.spare, &task->link);
    else
        uv_close((uv_handle_t *)&task->timer, on_task_closed);
}

/* Runs only the tasks that were ready on entry, so that they cannot starve I/O. */
static void run_ready(uv_idle_t *runner)
{
    for (unsigned count = scheduler.ready.length; count > 0; count--)
        resume(g_queue_pop_head_link(&scheduler.ready)->data);
    if (g_queue_is_empty(&scheduler.ready))
        uv_idle_stop(runner);
}

static void make_ready(struct task *task)
{
    g_queue_push_tail_link(&scheduler.ready, &task->link);
    uv_idle_start(&scheduler.runner, run_ready);
}

struct task *task_spawn(TASK_FN void (*fn)(void *), void *arg)
{
    struct task *task = task_prepare(fn, arg);

    make_ready(task);
    return task;
}

void task_enter(TASK_FN void (*fn)(void *), void *arg)
{
    resume(task_prepare(fn, arg));
}

void task_run_main(TASK_FN void (*fn)(void *), void *arg)
{
    GList *spare;

    task_mask_signals(SIG_BLOCK, NULL);
    uv_loop_init(&scheduler.loop);
    uv_idle_init(&scheduler.loop, &scheduler.runner);
    fiber_init_current(&scheduler.fiber);
    task_spawn(fn, arg);
    uv_run(&scheduler.loop, UV_RUN_DEFAULT);

    while ((spare = g_queue_pop_head_link(&scheduler.spare)))
        uv_close((uv_handle_t *)&((struct task *)spare->data)->timer, on_task_closed);
    uv_close((uv_handle_t *)&scheduler.runner, NULL);
    uv_run(&scheduler.loop, UV_RUN_DEFAULT);
    if (uv_loop_close(&scheduler.loop) != 0)
        g_error("a task or handle outlived the main loop");
}

static void wake(struct task *task, int result)
{
    g_queue_unlink(&task->waiting_in->waiters, &task->link);
    task->waiting_in = NULL;
    task->wake_result = result;
    uv_timer_stop(&task->timer);
    make_ready(task);
}

static void on_timeout(uv_timer_t *timer)
{
    wake(timer->data, -ETIMEDOUT);
}

static void start_timer(struct task *task, int64_t timeout)
{
    /* The loop's clock stands still while tasks run, which would make the wait too short. */
    uv_update_time(&scheduler.loop);
    uv_timer_start(&task->timer, on_timeout, timeout > 0 ? (timeout - 1) / MILLISECOND + 1 : 0, 0);
}

static TASK_FN int suspend(struct waitq *queue, int64_t timeout, bool cancellable)
{
    struct task *task = scheduler.current;

    if (cancellable && task_cancelled())
        return -ECANCELED;
    task->waiting_in = queue;
    task->cancellable = cancellable;
    g_queue_push_tail_link(&queue->waiters, &task->link);
    if (timeout != FOREVER)
        start_timer(task, timeout);
    yield();
    task->saw_cancellation |= task->wake_result == -ECANCELED;
    return task->wake_result;
}

int waitq_wait(struct waitq *queue, int64_t timeout)
{
    return suspend(queue, timeout, true);
}

void waitq_wait_uncancellable(struct waitq *queue)
{
    suspend(queue, FOREVER, false);
}

bool waitq_wake_one(struct waitq *queue)
{
    struct task *task = g_queue_peek_head(&queue->waiters);

    if (task)
        wake(task, 0);
    return task != NULL;
}

void waitq_wake_all(struct waitq *queue)
{
    while (waitq_wake_one(queue))
        continue;
}

void task_cancel(struct task *task)
{
    task->cancelled = true;
    if (task->waiting_in && task->cancellable)
        wake(task, -ECANCELED);
}

bool task_cancelled(void)
{
    struct task *task = scheduler.current;

    task->saw_cancellation |= task->cancelled;
    return task->cancelled;
}

bool task_saw_cancellation(void)
{
    return scheduler.current->saw_cancellation;
}

int task_sleep(int64_t duration)
{
    struct waitq nobody = {0};

    return waitq_wait(&nobody, duration) == -ECANCELED ? -ECANCELED : 0;
}

struct offload {
    uv_work_t work;
    int (*fn)(void *);
    void *arg;
    int result;
    struct waitq done;
};

static void offload_run(uv_work_t *work)
{
    struct offload *offload = work->data;

    offload->result = offload->fn(offload->arg);
}

static void offload_done(uv_work_t *work, int status G_GNUC_UNUSED)
{
    waitq_wake_all(&((struct offload *)work->data)->done);
}

int task_offload(int (*fn)(void *), void *arg)
{
    struct offload offload = {.work.data = &offload, .fn = fn, .arg = arg};

    uv_queue_work(&scheduler.loop, &offload.work, offload_run, offload_done);
    waitq_wait_uncancellable(&offload.done);
    return offload.result;
}

static void on_handle_closed(uv_handle_t *handle)
{
    waitq_wake_all(handle->data);
}

void task_close_handle(void *handle)
{
    struct waitq closed = {0};

    uv_handle_set_data(handle, &closed);
    uv_close(handle, on_handle_closed);
    waitq_wait_uncancellable(&closed);
}
