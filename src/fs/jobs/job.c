/* The life of a job. */
#include <errno.h>
#include <unistd.h>

#include "base/process.h"
#include "fs/jobs/state.h"
#include "fs/node/node.h"
#include "fs/node/state.h"

#define POLL_PATIENCE (100 * MILLISECOND)
#define MOST_UNREAD_ITEMS 512
#define MOST_FAILURES_TOLD 20
#define PATHS_AT_ONCE 32

static const struct kind {
    const char *name;
    job_step_fn *step;
} kinds[] = {
    {"status", job_status},   {"room", job_room},       {"warm", job_warm},
    {"evict", job_evict},     {"refresh", job_refresh}, {"versions", job_versions},
    {"restore", job_restore},
};

static const struct kind *kind_of(const json_t *order)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strcmp0(kinds[i].name, json_string_at(order, "kind")) == 0)
            return &kinds[i];
    return NULL;
}

void job_add_item(struct job *job, json_t *item)
{
    json_array_append_new(job->items, item);
    while (json_array_size(job->items) >= MOST_UNREAD_ITEMS) {
        waitq_wake_all(&job->news);
        if (waitq_wait(&job->news, FOREVER) < 0)
            return;
    }
}

void job_fail(struct job *job, const char *path, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *text = g_strdup_vprintf(format, arguments);

    va_end(arguments);
    if (job->failures++ < MOST_FAILURES_TOLD)
        job_add_item(job, json_pack("{ss ss}", "path", path, "error", text));
}

struct path_task {
    struct job *job;
    const char *path;
};

static TASK_FN int run_path(void *arg)
{
    g_autofree struct path_task *task = arg;
    struct job *job = task->job;
    PLACE(place);
    int result = place_find(job, job->base, task->path, X_OK, &place);

    if (result == 0 && !place.node->fs->store)
        job_fail(job, task->path, "this is the top of a dynamic mount; name a bucket in it");
    else if (result < 0 || (result = kind_of(job->order)->step(job, &place)) < 0)
        job_fail(job, task->path, "%s", g_strerror(-result));
    return 0;
}

static void job_clear(void *arg)
{
    struct job *job = arg;

    g_array_unref(job->groups);
    json_decref(job->order);
    json_decref(job->items);
}

static TASK_FN int run_job(void *arg)
{
    struct job *job = arg;
    const json_t *paths = json_object_get(job->order, "paths");
    struct task_group tasks = {.limit = PATHS_AT_ONCE};

    for (size_t i = 0; i < json_array_size(paths) && !task_cancelled(); i++) {
        struct path_task task = {job, json_string_value(json_array_get(paths, i)) ?: ""};

        task_group_spawn_in_turn(&tasks, run_path, g_memdup2(&task, sizeof task));
    }
    task_group_join(&tasks);
    job->task = NULL;
    node_unref(job->base);
    waitq_wake_all(&job->news);
    g_rc_box_release_full(job, job_clear);
    return 0;
}

struct job *job_start(struct node *base, struct caller caller, json_t *order)
{
    if (!kind_of(order))
        return NULL;

    struct job *job = g_rc_box_new(struct job);

    *job = (struct job){.base = node_ref(base),
                        .caller = caller,
                        .groups = process_groups(caller.thread),
                        .order = json_incref(order),
                        .items = json_array()};
    job->task = task_group_spawn(&base->fs->chores, run_job, g_rc_box_acquire(job));
    return job;
}

json_t *job_poll(struct job *job)
{
    json_t *figures = json_object();

    (void)g_rc_box_acquire(job);
    if (job->task && json_array_size(job->items) < MOST_UNREAD_ITEMS)
        waitq_wait(&job->news, POLL_PATIENCE);
#define AS_MEMBER(name) json_object_set_new(figures, #name, json_integer((json_int_t)job->name));
    JOB_FIGURES(AS_MEMBER)

    json_t *news = json_pack("{so so sb si}", "figures", figures, "items", job->items, "done",
                             !job->task, "failures", job->failures);

    job->items = json_array();
    waitq_wake_all(&job->news);
    g_rc_box_release_full(job, job_clear);
    return news;
}

void job_abandon(struct job *job)
{
    if (job->task)
        task_cancel(job->task);
    g_rc_box_release_full(job, job_clear);
}
