/* The last resort for a draft that cannot be committed: finds a directory that takes it, hands
 * its parts over and tells the user. See saved/saved.h. */
#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "store/scratch.h"
#include "write/saved/attempt.h"
#include "write/saved/files.h"
#include "write/state.h"

#define USAGE_LIFETIME (10 * SECOND)

static int measure_usage(void *arg)
{
    struct saving *saving = arg;

    saving->staging->saved.used = saved_disk_usage(saving->dirs);
    return 0;
}

/* The user may have made room. Saves under way have charged for more than is on the disk yet. */
static TASK_FN void begin_saving(struct saving *saving)
{
    struct saved_space *space = &saving->staging->saved;

    task_mutex_lock(&space->measuring);
    if (space->saves == 0 && g_get_monotonic_time() >= space->measure_at) {
        task_offload(measure_usage, saving);
        space->measure_at = g_get_monotonic_time() + USAGE_LIFETIME;
    }
    space->saves++;
    task_mutex_unlock(&space->measuring);
}

static int remove_file(void *path)
{
    return unlink(path);
}

/* Only if no directory takes it all will one do that takes a part. Fails as the first does. */
static TASK_FN int save_somewhere(struct saving *saving)
{
    int failure = 0;

    for (int allows_loss = false; allows_loss <= true; allows_loss++) {
        for (char **dir = saving->dirs; *dir; dir++) {
            int result = saving_attempt(saving, *dir, allows_loss);

            if (result == 0)
                return 0;
            failure = failure ?: result;
        }
    }
    if (saving->saved->spill_path)
        task_offload(remove_file, saving->saved->spill_path);
    return failure;
}

static TASK_FN int keep_parts_in_bucket(void *store)
{
    store_keep_scratch(store);
    return 0;
}

/* From now on they are the saved draft's to delete. */
static TASK_FN void give_up_parts(struct saving *saving, struct store *store)
{
    bool any = false;

    SAVED_FOREACH (range, saving->saved) {
        if (range->where == IN_PART) {
            span_remote(map_at(saving->content, range->extent.start))->owned = false;
            any = true;
        }
    }
    if (any)
        task_group_spawn(&saving->staging->deletions, keep_parts_in_bucket, store);
}

static void report(const struct saving *saving, int result)
{
    if (saving->met_limit)
        log_error("Saved drafts have reached --recovery-limit, %" PRIu64
                  " MiB, so written bytes of %s are being lost. Raise it, or make room: see "
                  "`gcsfuse recover list`.",
                  saving->staging->saved.limit / MIB, saving->saved->name);
    if (result == 0)
        saved_report(saving->saved);
    else
        log_error("Cannot upload %s: %s. Its changes are lost, as saving them failed too: %s.",
                  saving->saved->name, saving->saved->reason, g_strerror(-result));
}

/* Extends `content` over any write that failed at its end, so that it cannot pass for whole. */
static struct map *gaps_within(const struct gaps *gaps, struct map *content)
{
    if (!gaps->map)
        return map_new(content->extent);
    MAP_FOREACH (span, gaps->map)
        if (span.backing && span.extent.end > content->extent.end)
            map_resize(content, span.extent.end);
    return map_slice(gaps->map, content->extent);
}

int draft_save(struct draft *draft, const struct store_target *target, const char *reason)
{
    AUTO(saved) saved = saved_new(draft->store, target, reason);

    /* A merge would take away parts that are about to be named. */
    draft->keeps_local = true;
    outflow_end(draft);
    join_within(&draft->background, SERVER_PATIENCE);

    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    AUTO(map) gaps = gaps_within(&draft->gaps, content);
    g_autofree char *copy_buffer = g_malloc(PREFETCHER_MAX_READ);
    g_auto(GStrv) dirs = saved_dirs(draft->staging->temp_dir, draft->staging->journal_dir);
    struct saving saving = {draft->staging, content, gaps, saved, copy_buffer, dirs};

    saving_count_local(&saving);
    begin_saving(&saving);

    int result = save_somewhere(&saving);

    draft->staging->saved.saves--;
    if (result == 0)
        give_up_parts(&saving, draft->store);
    report(&saving, result);
    return result;
}
