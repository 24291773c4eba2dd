/* Downloads what the stash wants, in steps of one request each. */
#include <errno.h>

#include "base/log.h"
#include "read/stash/state.h"

#define LEAST_STEP MIB
#define MOST_STEP (4 * MIB)
#define STEPS_PER_WINDOW 32
/* Steps that take longer are queueing for the link or the disk, and readers queue behind them. */
#define SLOW_STEP SECOND
/* Read-ahead does not say when it gives a connection back. */
#define CONNECTION_POLL (10 * MILLISECOND)

struct step {
    struct stash_entry *entry;
    size_t first; /* granule */
    size_t count;
    size_t length;
    bool writing;
    struct waitq written;
    struct iovec iov[];
};

static void on_written(void *arg)
{
    struct step *step = arg;

    step->writing = false;
    waitq_wake_all(&step->written);
}

static TASK_FN int download_to_cache(struct step *step, const struct store_range *range)
{
    const struct stash_entry *entry = step->entry;
    struct cache_entry *cached =
        cache_entry_new(entry->stash->config.cache, entry->store, entry->object);
    size_t present = 0;
    int result = cache_read(cached, range, &present);

    step->writing = result == 0 && present < step->length && !entry->dropped;
    if (step->writing)
        cache_write(cached, &(struct stretch){range->offset, step->length, step->iov, step->count},
                    on_written, step);
    while (step->writing)
        waitq_wait_uncancellable(&step->written);
    cache_entry_unref(cached);
    return result;
}

static TASK_FN int download_to_scratch(struct step *step, const struct store_range *range)
{
    const struct stash_entry *entry = step->entry;
    int result = store_read(entry->store, range);

    if (result < 0 || entry->dropped)
        return result;
    result = temp_file_write(entry->stash->scratch, entry->position + range->offset, step->iov,
                             step->count);
    if (result < 0 && !entry->dropped) {
        log_warning("cannot keep what is fetched on a guess: %s; reads go on; see --temp-dir",
                    g_strerror(-result));
        stash_give_way(entry->stash);
    }
    return result;
}

static void adjust_window(struct stash *stash, size_t memory, int64_t duration)
{
    size_t window = duration < SLOW_STEP ? stash->window + memory
                                         : stash->window - MIN(stash->window, memory / 2);

    stash->window = CLAMP(window, STASH_SMALL_OBJECT, stash->config.memory);
}

static void end_step(struct step *step, int result)
{
    struct stash_entry *entry = step->entry;
    struct stash *stash = entry->stash;

    memset(entry->granules + step->first, result == 0 ? GRANULE_STORED : GRANULE_PASSED,
           step->count);
    waitq_wake_all(&entry->changed);
    if (result < 0)
        stash_withdraw(entry);
    while (result == -EACCES && !g_queue_is_empty(&stash->to_fill))
        stash_withdraw(g_queue_peek_head(&stash->to_fill));
    for (size_t i = 0; i < step->count; i++)
        pool_give(stash->config.pool, step->iov[i].iov_base);
    ++*stash->config.spare_connections;
    stash->steps--;
    stash->step_memory -= step->count * POOL_BLOCK;
    waitq_wake_all(&stash->step_ended);
    stash_entry_unref(entry);
    g_free(step);
}

static TASK_FN int run_step(void *arg)
{
    struct step *step = arg;
    struct stash *stash = step->entry->stash;
    struct store_range range = {step->entry->object, step->first * POOL_BLOCK, step->iov,
                                step->count};
    int64_t began = g_get_monotonic_time();
    int result =
        stash->config.cache ? download_to_cache(step, &range) : download_to_scratch(step, &range);

    adjust_window(stash, step->count * POOL_BLOCK, g_get_monotonic_time() - began);
    end_step(step, result);
    return 0;
}

/* Of the `count` granules at the cursor. False if the pool has no blocks to spare. */
static bool start_step(struct stash_entry *entry, size_t count)
{
    struct stash *stash = entry->stash;
    void *blocks[MOST_STEP / POOL_BLOCK];

    if (!pool_try_take(stash->config.pool, POOL_AHEAD, blocks, count))
        return false;

    struct step *step = g_malloc0(sizeof *step + count * sizeof step->iov[0]);

    step->entry = g_rc_box_acquire(entry);
    step->first = entry->cursor;
    step->count = count;
    step->length = MIN(count * POOL_BLOCK, entry->object->size - step->first * POOL_BLOCK);
    for (size_t i = 0; i < count; i++)
        step->iov[i] = (struct iovec){blocks[i], MIN(POOL_BLOCK, step->length - i * POOL_BLOCK)};
    memset(entry->granules + step->first, GRANULE_COMING, count);
    --*stash->config.spare_connections;
    stash->steps++;
    stash->step_memory += count * POOL_BLOCK;
    task_group_spawn(&stash->fillers, run_step, step);
    return true;
}

/* Moves the cursor to the next wanted granule. Returns how many make the next step, or 0. */
static size_t plan_step(struct stash_entry *entry)
{
    size_t total = pool_blocks_for(entry->object->size);
    size_t bytes = entry->object->size <= STASH_SMALL_OBJECT
                       ? STASH_SMALL_OBJECT
                       : CLAMP(entry->stash->window / STEPS_PER_WINDOW, LEAST_STEP, MOST_STEP);
    size_t count = 0;

    while (entry->cursor < total && entry->granules[entry->cursor] != GRANULE_WANTED)
        entry->cursor++;
    while (count < MIN(bytes / POOL_BLOCK, total - entry->cursor) &&
           entry->granules[entry->cursor + count] == GRANULE_WANTED)
        count++;
    return count;
}

static TASK_FN int dispatch(void *arg)
{
    struct stash *stash = arg;
    struct stash_entry *entry;

    while (!task_cancelled() && (entry = g_queue_peek_head(&stash->to_fill))) {
        size_t count = plan_step(entry);

        if (count == 0)
            stash_enqueue(entry, entry->read < entry->object->size ? NULL : &stash->spent);
        else if (stash->steps >= stash->config.connections ||
                 stash->step_memory + count * POOL_BLOCK > stash->window)
            waitq_wait(&stash->step_ended, FOREVER);
        else if (*stash->config.spare_connections == 0)
            waitq_wait(&stash->step_ended, CONNECTION_POLL);
        else if (!start_step(entry, count))
            pool_wait(stash->config.pool, POOL_AHEAD, count);
    }
    stash->dispatching = false;
    return 0;
}

void stash_fill(struct stash *stash)
{
    if (!stash->dispatching)
        task_group_spawn(&stash->fillers, dispatch, stash);
    stash->dispatching = true;
}
