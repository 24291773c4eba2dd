/* Bringing back versions. Each becomes a new one, so that nothing is deleted. */
#include <errno.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "fs/jobs/versions.h"
#include "fs/node/node.h"
#include "fs/node/state.h"
#include "fs/write_back/backlog.h"

#define RESTORES_AT_ONCE 16

struct restoring {
    struct job *job;
    const struct place *place;
    struct fs *fs;
    enum versioning versioning;
    const char *generation; /* at most one of these two is set */
    bool has_instant;
    struct timespec instant;
    struct past_version *chosen; /* where only one can be */
    bool has_any;
    struct task_group tasks;
};

struct restoration {
    struct restoring *restoring;
    struct past_version *version;
};

/* The caller must be able to read and write the file as it was, and to write what it replaces. */
static TASK_FN int check_access(const struct restoring *restoring,
                                const struct past_version *version, const char *path)
{
    const struct job *job = restoring->job;
    AUTO(object) old = NULL;
    PLACE(place);

    if (job->caller.uid == 0)
        return 0;

    int result = place_find(job, job->base, path, X_OK, &place)
                     ?: store_describe_version(restoring->fs->store, version, &old);

    if (result < 0)
        return result;
    return job_may_use(job, place.node, W_OK) &&
                   job_may_use_object(job, restoring->fs, old, R_OK | W_OK)
               ? 0
               : -EACCES;
}

/* Returns 1 if there is nothing to do. */
static TASK_FN int bring_back(const struct restoring *restoring, const struct past_version *version,
                              const char *path)
{
    struct store *store = restoring->fs->store;
    AUTO(object) live = NULL;
    AUTO(object) made = NULL;
    int result =
        check_access(restoring, version, path) ?: store_stat(store, version->object->name, &live);

    if (result < 0 && result != -ENOENT)
        return result;
    if (live &&
        (object_same_version(live, version->object) || object_same_content(live, version->object)))
        return 1;
    if (live && restoring->versioning == VERSIONING_OFF && !version->soft_deleted)
        return -EEXIST;
    if (json_is_true(json_object_get(restoring->job->order, "dry_run")))
        return 0;
    return fs_check_fence(restoring->fs) ?: store_restore(store, version, live, &made);
}

static const char *reason_for(int result)
{
    if (result == -EEXIST)
        return "versioning is off, so that would destroy the file that is there; move it first";
    return result == -ESTALE ? "another client changed it meanwhile, so it is left as it is"
                             : g_strerror(-result);
}

static TASK_FN int run_restoration(void *arg)
{
    g_autofree struct restoration *restoration = arg;
    const struct restoring *restoring = restoration->restoring;
    AUTO(past_version) version = restoration->version;
    g_autofree char *path = place_path_of(restoring->place, version->object->name);
    int result = bring_back(restoring, version, path);

    /* What the caller may not see is not named. */
    if (result < 0 && result != -ECANCELED)
        job_fail(restoring->job, result == -EACCES ? restoring->place->path : path, "%s",
                 reason_for(result));
    else if (result == 0)
        job_add_item(restoring->job, version_to_json(version, path));
    return 0;
}

static TASK_FN void start_restoration(struct restoring *restoring,
                                      const struct past_version *version)
{
    struct restoration restoration = {restoring, past_version_copy(version)};

    task_group_spawn_in_turn(&restoring->tasks, run_restoration,
                             g_memdup2(&restoration, sizeof restoration));
}

static TASK_FN void consider_instant(void *arg, const struct past_version *version)
{
    struct restoring *restoring = arg;

    if (!past_version_was_live(version, restoring->instant))
        return;
    restoring->has_any = true;
    if (version->ended.tv_sec && !task_cancelled())
        start_restoration(restoring, version);
}

/* The generation that was asked for, or else the latest. */
static void consider_one(void *arg, const struct past_version *version)
{
    struct restoring *restoring = arg;

    if (restoring->generation ? !g_str_equal(restoring->generation, version->id)
                              : restoring->chosen && timestamp_compare(restoring->chosen->created,
                                                                       version->created) > 0)
        return;
    g_clear_pointer(&restoring->chosen, past_version_free);
    restoring->chosen = past_version_copy(version);
    restoring->has_any = true;
}

/* A path that is gone may have been a file or a directory. */
static TASK_FN int restore_all(struct restoring *restoring, const char *name)
{
    struct store *store = restoring->fs->store;
    g_autofree char *as_dir = g_strconcat(name, "/", NULL);
    int result = restoring->has_instant ? versions_visit(store, name, consider_instant, restoring)
                                        : versions_visit(store, name, consider_one, restoring);
    AUTO(past_version) chosen = restoring->chosen;

    if (result == 0 && chosen)
        start_restoration(restoring, chosen);
    if (result == 0 && restoring->has_instant && restoring->place->rest && !restoring->has_any)
        result = versions_visit(store, as_dir, consider_instant, restoring);
    task_group_join(&restoring->tasks);
    return result;
}

/* Reports a refusal itself. */
static TASK_FN bool take_order(struct restoring *restoring)
{
    const struct place *place = restoring->place;
    const char *as_of = json_string_at(restoring->job->order, "as_of");
    g_autoptr(GError) error = NULL;
    const char *objection = NULL;

    restoring->generation = json_string_at(restoring->job->order, "generation");
    restoring->has_instant = as_of != NULL;
    if (restoring->fs->config.read_only)
        objection = "its mount is read-only";
    else if (!as_of && !place->rest && place->node->kind == NODE_DIR)
        objection = "it is a directory; give --as-of TIME";
    else if (!as_of && !place->rest && !restoring->generation)
        objection = "it exists; give --generation or --as-of, as `gcsfuse versions` lists them";
    else if (as_of &&
             !store_resolve_moment(restoring->fs->store, as_of, &restoring->instant, &error))
        objection = error->message;
    if (objection)
        job_fail(restoring->job, place->path, "%s", objection);
    return !objection;
}

int job_restore(struct job *job, const struct place *place)
{
    struct restoring restoring = {job, place, place->node->fs, .tasks.limit = RESTORES_AT_ONCE};
    g_autofree char *name = place_name(place);

    if (!take_order(&restoring))
        return 0;
    restoring.versioning = store_versioning(restoring.fs->store);

    int result = backlog_await_tree(restoring.fs, name) ?: restore_all(&restoring, name);

    if (result == 0 && !restoring.has_any)
        job_fail(job, place->path, "the bucket has kept no such version");
    refresh_place(job, place);
    return result;
}
