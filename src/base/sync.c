#include "base/sync.h"

void task_mutex_lock(struct task_mutex *mutex)
{
    if (mutex->locked)
        waitq_wait_uncancellable(&mutex->waiters);
    mutex->locked = true;
}

void task_mutex_unlock(struct task_mutex *mutex)
{
    /* Passing it straight on keeps a newcomer from overtaking the queue. */
    mutex->locked = waitq_wake_one(&mutex->waiters);
}

bool task_semaphore_try_acquire(struct task_semaphore *semaphore)
{
    if (semaphore->available == 0)
        return false;
    semaphore->available--;
    return true;
}

int task_semaphore_acquire(struct task_semaphore *semaphore)
{
    return task_semaphore_try_acquire(semaphore) ? 0 : waitq_wait(&semaphore->waiters, FOREVER);
}

void task_semaphore_release(struct task_semaphore *semaphore)
{
    if (!waitq_wake_one(&semaphore->waiters))
        semaphore->available++;
}

struct child {
    struct task_group *group;
    struct task *task;
    TASK_FN int (*fn)(void *);
    void *arg;
    GList link;
};

static TASK_FN void run_child(void *arg)
{
    g_autofree struct child *child = arg;
    struct task_group *group = child->group;
    int result = child->fn(child->arg);

    if (group->error == 0)
        group->error = result;
    g_queue_unlink(&group->children, &child->link);
    waitq_wake_all(&group->changed);
}

static TASK_FN void wait_for_a_child(struct task_group *group)
{
    if (waitq_wait(&group->changed, FOREVER) == 0 || g_queue_is_empty(&group->children))
        return;
    task_group_cancel(group);
    waitq_wait_uncancellable(&group->changed);
}

static struct task *add_child(struct task_group *group, TASK_FN int (*fn)(void *), void *arg)
{
    struct child *child = g_new(struct child, 1);

    *child = (struct child){.group = group, .fn = fn, .arg = arg, .link.data = child};
    g_queue_push_tail_link(&group->children, &child->link);
    child->task = task_spawn(run_child, child);
    return child->task;
}

struct task *task_group_spawn(struct task_group *group, TASK_FN int (*fn)(void *), void *arg)
{
    g_assert(group->limit == 0);
    return add_child(group, fn, arg);
}

struct task *task_group_spawn_in_turn(struct task_group *group, TASK_FN int (*fn)(void *),
                                      void *arg)
{
    while (group->limit > 0 && group->children.length >= group->limit)
        wait_for_a_child(group);
    return add_child(group, fn, arg);
}

void task_group_cancel(struct task_group *group)
{
    for (GList *link = group->children.head; link; link = link->next)
        task_cancel(((struct child *)link->data)->task);
}

int task_group_join(struct task_group *group)
{
    while (!g_queue_is_empty(&group->children))
        wait_for_a_child(group);
    return group->error;
}
