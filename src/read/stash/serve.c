/* Answers readers from the stash. */
#include <errno.h>

#include "base/iov.h"
#include "read/stash/state.h"

/* Only granules that lie wholly between `start` and `end` are affected. */
static void pass_over(struct stash_entry *entry, uint64_t start, uint64_t end)
{
    size_t limit = end == entry->object->size ? pool_blocks_for(end) : end / POOL_BLOCK;

    for (size_t i = pool_blocks_for(start); i < limit; i++)
        if (entry->granules[i] == GRANULE_WANTED)
            entry->granules[i] = GRANULE_PASSED;
}

void stash_note_read(struct stash_entry *entry, uint64_t start, uint64_t end)
{
    if (!entry)
        return;
    pass_over(entry, start, end);
    entry->stash->last_used = g_get_monotonic_time();
    entry->read += end - start;
    if (entry->read >= entry->object->size && entry->queue != &entry->stash->to_fill)
        stash_enqueue(entry, &entry->stash->spent);
}

/* A request for a whole object, such as a head start, must not be repeated from the queue. */
static void note_request(struct stash_entry *entry, uint64_t start, uint64_t end)
{
    if (end - start == entry->object->size)
        pass_over(entry, start, end);
}

static TASK_FN int await_granule(struct stash_entry *entry, size_t granule)
{
    while (!entry->dropped && entry->granules[granule] == GRANULE_COMING)
        if (waitq_wait(&entry->changed, FOREVER) < 0)
            return -ECANCELED;
    return 0;
}

int stash_await(struct stash_entry *entry, uint64_t start, uint64_t end)
{
    AUTO(stash_entry) held = g_rc_box_acquire(entry);
    int result = 0;

    note_request(held, start, end);
    for (size_t i = start / POOL_BLOCK; result == 0 && i < pool_blocks_for(end); i++)
        result = await_granule(held, i);
    return result;
}

struct serving {
    struct stash_entry *entry;
    const struct store_range *range;
    size_t length;
    size_t done;
};

static void report(void *arg, size_t filled)
{
    const struct serving *serving = arg;

    if (serving->range->progress)
        serving->range->progress(serving->range->arg, serving->done + filled);
}

static enum granule state_at(const struct stash_entry *entry, uint64_t offset)
{
    enum granule state = entry->granules[offset / POOL_BLOCK];

    return entry->dropped || state == GRANULE_WANTED ? GRANULE_PASSED : state;
}

/* How many of the bytes that are left come from the same place as the first. */
static size_t run_length(const struct serving *serving)
{
    uint64_t start = serving->range->offset + serving->done;
    uint64_t limit = serving->range->offset + serving->length;
    uint64_t end = start;

    while (end < limit && state_at(serving->entry, end) == state_at(serving->entry, start))
        end += POOL_BLOCK - end % POOL_BLOCK;
    return MIN(end, limit) - start;
}

static TASK_FN int serve_run(struct serving *serving)
{
    struct stash_entry *entry = serving->entry;
    size_t length = run_length(serving);
    g_autoptr(GArray) iov =
        iov_slice(serving->range->iov, serving->range->count, serving->done, length);
    struct store_range run = {
        .object = serving->range->object,
        .offset = serving->range->offset + serving->done,
        .iov = (struct iovec *)iov->data,
        .count = iov->len,
        .progress = report,
        .arg = serving,
        .random = serving->range->random,
    };
    int result = 0;

    if (state_at(entry, run.offset) == GRANULE_STORED &&
        temp_file_read(entry->stash->scratch, entry->position + run.offset, run.iov, run.count) ==
            0)
        report(serving, length);
    else
        result = store_read(entry->store, &run);
    serving->done += length;
    return result;
}

int stash_read(struct stash_entry *entry, const struct store_range *range)
{
    AUTO(stash_entry) held = g_rc_box_acquire(entry);
    struct serving serving = {held, range, iov_length(range->iov, range->count)};

    note_request(held, range->offset, range->offset + serving.length);

    int result = range->await_memory ? range->await_memory(range->memory_arg) : 0;

    while (result == 0 && serving.done < serving.length) {
        result = await_granule(held, (range->offset + serving.done) / POOL_BLOCK);
        if (result == 0)
            result = task_cancelled() ? -ECANCELED : serve_run(&serving);
    }
    return result;
}
