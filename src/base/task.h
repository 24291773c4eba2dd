/* Tasks: coroutines on the main loop, so that work which waits still reads top to bottom.
 *
 * Only one task runs at a time, and it runs until it calls a function marked TASK_FN. After such
 * a call, anything the task holds no reference or lock on may have changed. Nothing here is
 * thread-safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

#include "base/units.h"

/* Marks a function that may yield, and so may be called only from a task, or a pointer that may
 * hold one. tests/check-yields gives it a meaning, and proves that nothing else yields. */
#ifndef TASK_FN
#define TASK_FN
#endif

/* Address space only: a task keeps just the few pages it has touched. */
#define TASK_STACK_SIZE (512 * KIB)

struct task;

/* Tasks waiting for something to change. All zeros is an empty queue. */
struct waitq {
    GQueue waiters;
};

/* Makes the main loop, runs `fn` as its first task, and returns once `fn` has returned and every
 * other task and handle has ended. */
void task_run_main(TASK_FN void (*fn)(void *), void *arg);

uv_loop_t *task_loop(void);

/* Starts `fn` later, from the loop. The result is valid until `fn` returns. */
struct task *task_spawn(TASK_FN void (*fn)(void *), void *arg);

/* Runs `fn` as a task at once, up to its first yield. Call it from the loop, not from a task. */
void task_enter(TASK_FN void (*fn)(void *), void *arg);

struct task *task_self(void);

/* From now on, every cancellable wait of `task` fails with -ECANCELED. */
void task_cancel(struct task *task);
bool task_cancelled(void);

/* Whether a wait of this task has failed for that reason, or task_cancelled has told it so. If
 * not, it has done just what it would have done anyway. */
bool task_saw_cancellation(void);

/* Returns 0, or -ECANCELED. */
TASK_FN int task_sleep(int64_t duration);

/* Runs `fn` on the thread pool and returns its result. Not cancellable. */
TASK_FN int task_offload(int (*fn)(void *), void *arg);

/* Closes a libuv handle and waits until its memory may be reused. */
TASK_FN void task_close_handle(void *handle);

/* As pthread_sigmask, which by itself would hold only until the next switch between tasks. */
void task_mask_signals(int how, const sigset_t *signals);

/* Waits to be woken. Returns 0, -ETIMEDOUT or -ECANCELED. `timeout` may be FOREVER. */
TASK_FN int waitq_wait(struct waitq *queue, int64_t timeout);
TASK_FN void waitq_wait_uncancellable(struct waitq *queue);

/* Woken tasks run later, from the loop, in the order in which they began to wait. */
bool waitq_wake_one(struct waitq *queue);
void waitq_wake_all(struct waitq *queue);
