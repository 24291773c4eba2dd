#include "write/content/staging.h"

#include <errno.h>

#include "base/log.h"
#include "read/guess.h"
#include "write/content/disk.h"
#include "write/content/stage.h"

#define SINGLE_MAX (16 * MIB)
#define PART_MIN MIB
#define PART_MAX (16 * MIB)
#define UNMERGED_MAX 1024
#define DELETIONS_AT_ONCE 8
#define DELETION_PATIENCE (3 * SECOND)

struct leftover {
    struct staging *staging;
    struct store *store;
    struct object *object;
};

static size_t whole_blocks(size_t bytes)
{
    return bytes / POOL_BLOCK * POOL_BLOCK;
}

static void divide(struct staging *staging, size_t capacity)
{
    staging->single_max = whole_blocks(MIN(capacity / 2, SINGLE_MAX));
    staging->part_size = whole_blocks(CLAMP(capacity / 32, PART_MIN, PART_MAX));
    staging->headroom = whole_blocks(CLAMP(capacity / 32, STAGE_MAX, 4 * STAGE_MAX));

    /* A lone writer must fit: its window, the part it is filling, and the blocks at their ends. */
    size_t fits = capacity - MIN(staging->part_size + staging->headroom + 2 * POOL_BLOCK, capacity);

    staging->window = whole_blocks(MIN(capacity * 3 / 4, fits));
    /* They come out of the budget's slack, and a commit copies them. */
    staging->spans_max = capacity / 32 / MAP_SPAN_COST;
    staging->prefetchers_max = 4 * capacity / POOL_BLOCK;
    staging->assemblies.available = CLAMP(capacity / (16 * MIB), 1, 16);
    staging->local_assemblies.available = CLAMP(capacity / (16 * MIB), 1, 4);
    staging->cache_copies = staging->local_assemblies;
}

static TASK_FN void drop_guesses(void *read_ahead)
{
    guess_give_way(read_ahead);
}

struct staging *staging_new(const struct staging_config *config, struct pool *pool,
                            struct read_ahead *read_ahead)
{
    struct staging *staging = g_new(struct staging, 1);

    *staging = (struct staging){
        .temp_dir = g_strdup(config->temp_dir),
        .journal_dir = g_strdup(config->journal_dir),
        .saved.limit = config->saved_limit ?: UINT64_MAX,
        .parallel_uploads = config->parallel_uploads,
        .defer_uploads = config->defer_uploads,
        .shelf = shelf_new(pool, config->temp_dir),
        .read_ahead = read_ahead,
        .unmerged_max = UNMERGED_MAX,
        /* The rest are kept for readers, metadata and small files. */
        .part_requests.available = MAX(config->connections * 2 / 3, 1),
    };
    divide(staging, pool_capacity(pool, POOL_WRITE));
    pool_keep_for_writers(pool, staging->headroom);
    disk_when_full(drop_guesses, read_ahead);
    return staging;
}

void join_within(struct task_group *group, int64_t patience)
{
    while (group->children.length > 0 && waitq_wait(&group->changed, patience) == 0)
        continue;
    task_group_cancel(group);
    task_group_join(group);
}

static void leftover_free(void *leftover)
{
    object_unref(((struct leftover *)leftover)->object);
    g_free(leftover);
}

void staging_free(struct staging *staging)
{
    join_within(&staging->deletions, DELETION_PATIENCE);
    g_queue_clear_full(&staging->discarded, leftover_free);
    shelf_free(staging->shelf);
    disk_when_full(NULL, NULL);
    g_free(staging->temp_dir);
    g_free(staging->journal_dir);
    g_free(staging);
}

void staging_limit(struct staging *staging, size_t bytes)
{
    shelf_limit(staging->shelf, bytes / POOL_BLOCK);
}

void staging_evict(struct staging *staging, enum pool_use use, size_t missing)
{
    shelf_evict(staging->shelf, use, missing);
}

/* Hands on to a new task, so that each deletion shows as progress to join_within. */
static TASK_FN int delete_leftover(void *arg)
{
    struct leftover *leftover = arg;
    struct staging *staging = leftover->staging;

    if (store_delete(leftover->store, leftover->object) < 0)
        log_warning("%s is left in the bucket, for a later mount to delete",
                    leftover->object->name);
    leftover_free(leftover);
    if (!task_cancelled() && staging->discarded.length > 0)
        task_group_spawn(&staging->deletions, delete_leftover,
                         g_queue_pop_head(&staging->discarded));
    return 0;
}

void staging_discard(struct staging *staging, struct store *store, const struct object *object)
{
    struct leftover *leftover = g_new(struct leftover, 1);

    *leftover = (struct leftover){staging, store, object_ref(object)};
    if (staging->deletions.children.length < DELETIONS_AT_ONCE)
        task_group_spawn(&staging->deletions, delete_leftover, leftover);
    else
        g_queue_push_tail(&staging->discarded, leftover);
}
