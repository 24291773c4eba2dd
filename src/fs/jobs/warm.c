/* The jobs on the disk cache. */
#include <errno.h>
#include <unistd.h>

#include "fs/catalog/catalog.h"
#include "fs/jobs/state.h"
#include "fs/node/state.h"
#include "read/cache/fill.h"
#include "read/prefetcher.h"
#include "store/scan.h"
#include "store/scratch.h"

/* Some wait for the disk while the others download. */
#define OBJECTS_PER_CONNECTION 2

struct sweep;

/* `entry` is NULL for an object that is kept out of the cache. */
typedef TASK_FN int action_fn(struct job *job, const struct sweep *sweep,
                              const struct object *object, struct cache_entry *entry);

/* One thing that is done to every file at a place. */
struct sweep {
    struct job *job;
    const struct place *place;
    action_fn *act;
    char *prefix;
    struct task_group tasks;
};

struct visit {
    struct sweep *sweep;
    struct object *object;
};

static struct cache *cache_at(const struct place *place)
{
    return read_ahead_cache(place->node->fs->config.read_ahead);
}

/* The rest are left to programs. */
static unsigned connections_at(const struct place *place)
{
    return MAX(place->node->fs->config.connections / 2, 1);
}

/* -ENOENT for one that no path shows. */
static TASK_FN int check_access(const struct sweep *sweep, const struct object *object)
{
    PLACE(place);

    if (sweep->job->caller.uid == 0 || !sweep->prefix)
        return 0;

    int result = place_find(sweep->job, sweep->place->node, object->name + strlen(sweep->prefix),
                            R_OK | X_OK, &place);

    if (result < 0 || place.rest)
        return result == -EACCES ? result : -ENOENT;
    return job_may_use(sweep->job, place.node, R_OK) ? 0 : -EACCES;
}

/* What the caller may not see is not named. */
static TASK_FN int run_visit(void *arg)
{
    g_autofree struct visit *visit = arg;
    const struct sweep *sweep = visit->sweep;
    struct job *job = sweep->job;
    AUTO(object) object = visit->object;
    AUTO(cache_entry) entry =
        cache_entry_new(cache_at(sweep->place), sweep->place->node->fs->store, object);
    g_autofree char *path = place_path_of(sweep->place, object->name);
    int result = check_access(sweep, object);

    if (result == -EACCES && !job->has_met_denial) {
        job->has_met_denial = true;
        job_fail(job, sweep->place->path, "it has files that you may not read, which are left out");
    }
    if (result == 0 && (result = sweep->act(job, sweep, object, entry)) < 0 && result != -ECANCELED)
        job_fail(job, path, "%s",
                 result == -ENOSPC ? "the cache has no room for it" : g_strerror(-result));
    return 0;
}

static TASK_FN void visit_object(void *arg, const struct object *object)
{
    struct sweep *sweep = arg;

    if (!g_str_has_suffix(object->name, "/") && *object->name && !store_is_scratch(object->name) &&
        !task_cancelled())
        task_group_spawn_in_turn(
            &sweep->tasks, run_visit,
            g_memdup2(&(struct visit){sweep, object_ref(object)}, sizeof(struct visit)));
}

static TASK_FN int visit_tree(struct sweep *sweep)
{
    SCAN(scan, sweep->place->node->fs->store, .prefix = sweep->prefix, .recursive = true);

    while (scan_next(&scan))
        for (unsigned i = 0; i < scan.page.objects->len; i++)
            visit_object(sweep, scan.page.objects->pdata[i]);
    return scan.result;
}

static TASK_FN int sweep_place(struct job *job, const struct place *place, action_fn *act,
                               bool makes_catalog)
{
    struct node *node = place->node;
    g_autofree char *prefix = node->kind == NODE_DIR ? place_name(place) : NULL;
    struct sweep sweep = {
        job, place, act, prefix, {.limit = OBJECTS_PER_CONNECTION * connections_at(place)}};
    int result = 0;

    if (place->rest)
        return -ENOENT;
    if (!job_may_use(job, node, prefix ? R_OK | X_OK : R_OK))
        return -EACCES;
    if (prefix)
        result = makes_catalog ? catalog_make(node->fs, prefix, visit_object, &sweep)
                               : visit_tree(&sweep);
    else if (node->object)
        visit_object(&sweep, node->object);
    task_group_join(&sweep.tasks);
    return result;
}

static TASK_FN bool has_cache(struct job *job, const struct place *place)
{
    if (!cache_at(place))
        job_fail(job, place->path, "its mount has no disk cache; give it --cache-dir");
    return cache_at(place) != NULL;
}

static TASK_FN int measure(struct job *job, const struct sweep *sweep, const struct object *object,
                           struct cache_entry *entry)
{
    struct cache_holding holding = entry ? cache_holding(entry) : (struct cache_holding){0};

    job->files++;
    job->bytes += object->size;
    job->cached_files += holding.cached == object->size;
    job->cached_bytes += holding.cached;
    job->pinned_bytes += holding.pinned;
    job->footprint += entry ? cache_footprint(object->size) - cache_footprint(holding.pinned) : 0;
    return 0;
}

int job_status(struct job *job, const struct place *place)
{
    return has_cache(job, place) ? sweep_place(job, place, measure, false) : 0;
}

int job_room(struct job *job, const struct place *place)
{
    struct cache_room room =
        has_cache(job, place) ? cache_room(cache_at(place)) : (struct cache_room){0};

    job->under_cap = room.under_cap;
    job->on_disk = room.on_disk;
    return 0;
}

static TASK_FN int fill(struct job *job, const struct sweep *sweep, const struct object *object,
                        struct cache_entry *entry)
{
    int result = entry ? cache_fill(entry, connections_at(sweep->place), &job->bytes) : 0;

    if (entry && result == 0 && json_is_true(json_object_get(job->order, "pin")))
        cache_pin(entry, true);
    job->files += entry && result == 0;
    return result;
}

int job_warm(struct job *job, const struct place *place)
{
    return has_cache(job, place) ? sweep_place(job, place, fill, true) : 0;
}

static TASK_FN int evict(struct job *job, const struct sweep *sweep, const struct object *object,
                         struct cache_entry *entry)
{
    uint64_t cached = entry ? cache_holding(entry).cached : 0;

    if (cached == 0)
        return 0;
    cache_discard(entry);
    cache_settle(cache_at(sweep->place));
    job->files++;
    job->bytes += cached;
    return 0;
}

int job_evict(struct job *job, const struct place *place)
{
    g_autofree char *prefix = place_name(place);

    if (!has_cache(job, place))
        return 0;

    int result = sweep_place(job, place, evict, false);

    if (result == 0 && place->node->kind == NODE_DIR && !job->has_met_denial)
        catalogs_drop(place->node->fs, prefix);
    return result;
}
