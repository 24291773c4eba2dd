/* Ways for tasks to take turns and to work side by side. */
#pragma once

#include "base/task.h"

/* A first-come, first-served lock that may be held across a yield. All zeros is unlocked. */
struct task_mutex {
    bool locked;
    struct waitq waiters;
};

/* Not cancellable. */
TASK_FN void task_mutex_lock(struct task_mutex *mutex);
void task_mutex_unlock(struct task_mutex *mutex);

/* A number of equal places, handed out in order of arrival. */
struct task_semaphore {
    unsigned available;
    struct waitq waiters;
};

/* Returns 0 holding a place, or -ECANCELED. */
TASK_FN int task_semaphore_acquire(struct task_semaphore *semaphore);
bool task_semaphore_try_acquire(struct task_semaphore *semaphore);
void task_semaphore_release(struct task_semaphore *semaphore);

/* Child tasks that are joined before the group goes away. All zeros is an empty group. */
struct task_group {
    unsigned limit; /* most children at once; 0 for any number */
    int error;      /* the first failure of a child */
    GQueue children;
    struct waitq changed;
};

/* Starts `fn`, which returns 0 or a negative errno, in a group that has no limit. */
struct task *task_group_spawn(struct task_group *group, TASK_FN int (*fn)(void *), void *arg);

/* The same for any group: it first waits for as long as the group is at its limit. */
TASK_FN struct task *task_group_spawn_in_turn(struct task_group *group, TASK_FN int (*fn)(void *),
                                              void *arg);
void task_group_cancel(struct task_group *group);

/* Waits for every child, cancelling them if the caller is cancelled. Returns `group->error`. */
TASK_FN int task_group_join(struct task_group *group);
