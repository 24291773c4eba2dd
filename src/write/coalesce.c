#include "write/coalesce.h"

#include "write/content/assemble.h"
#include "write/content/stage.h"

/* A lower number would save more memory, and copy each block more often. */
#define CROWDED_SPANS 8
/* A block that has bytes in the bucket costs a round trip. Writes of whole pages never get here. */
#define CROWDED_SPANS_TO_FETCH (POOL_BLOCK / (4 * KIB) + 1)
#define FETCH_MAX (4 * MIB)

struct survey {
    /* From the first to the last local byte. An object that only reaches into the block is left
     * out, and so stays whole. */
    struct extent local;
    unsigned spans;
    bool needs_fetching; /* some of `local` is in the bucket */
};

/* Of the block that `position` is in. */
static struct survey survey_block(const struct draft *draft, uint64_t position)
{
    uint64_t start = position / POOL_BLOCK * POOL_BLOCK;
    uint64_t end = MIN(start + POOL_BLOCK, draft_size(draft));
    struct survey survey = {.local = {end, end}};
    bool passed_remote = false;

    while (start < end) {
        struct span span = map_at(draft->content, start);

        if (span_buffer(span)) {
            survey.local =
                (struct extent){MIN(survey.local.start, start), MIN(span.extent.end, end)};
            survey.needs_fetching = passed_remote;
        }
        passed_remote |= span_remote(span) && survey.local.start < start;
        survey.spans += span.backing != NULL;
        start = span.extent.end;
    }
    return survey;
}

/* What to coalesce of the block that `position` is in; empty unless that is crowded. */
static struct extent crowded_extent(const struct draft *draft, uint64_t position)
{
    if (map_spans_in_use() <= draft->staging->spans_max)
        return (struct extent){0};

    struct survey survey = survey_block(draft, position);
    unsigned crowd = survey.needs_fetching ? CROWDED_SPANS_TO_FETCH : CROWDED_SPANS;

    return survey.spans >= crowd ? survey.local : (struct extent){0};
}

static void note_position(struct draft *draft, uint64_t position)
{
    if (extent_length(crowded_extent(draft, position)) > 0)
        g_queue_push_tail(&draft->crowded, g_memdup2(&position, sizeof position));
}

void coalesce_note_write(struct draft *draft, struct extent written)
{
    note_position(draft, written.start);
    if ((written.end - 1) / POOL_BLOCK != written.start / POOL_BLOCK)
        note_position(draft, written.end - 1);
}

/* Grows `extent` over the neighbouring blocks that are on their way to being crowded too. */
static struct extent neighbourhood(const struct draft *draft, struct extent extent)
{
    uint64_t most = MIN(FETCH_MAX, draft->staging->single_max / 2) / POOL_BLOCK * POOL_BLOCK;
    uint64_t first = extent.start / most * most;

    for (uint64_t block = first; block < first + most; block += POOL_BLOCK) {
        struct survey survey = survey_block(draft, block);

        if (survey.needs_fetching && survey.spans >= CROWDED_SPANS)
            extent = (struct extent){MIN(extent.start, block),
                                     MAX(extent.end, MIN(block + POOL_BLOCK, draft_size(draft)))};
    }
    return extent;
}

/* The commit would have to fetch these bytes, and checks them as if it had. */
static TASK_FN void fetch_around(struct draft *draft, uint64_t position)
{
    struct extent extent = crowded_extent(draft, position);

    if (extent_length(extent) == 0 || !survey_block(draft, position).needs_fetching)
        return;

    AUTO(map) before = map_slice(draft->content, neighbourhood(draft, extent));
    AUTO(map) local = NULL;

    if (map_fetch(before, &local) == 0 && !draft->committing)
        draft_relocate(draft, before, local);
}

static TASK_FN void coalesce(struct draft *draft, struct extent extent)
{
    AUTO(map) before = map_slice(draft->content, extent);
    AUTO(map) after = NULL;
    g_autofree char *data = g_malloc(extent_length(extent));
    struct buffer *tail = NULL;

    if (map_assemble(before, data) == 0 &&
        stage_bytes(draft->staging->shelf, &tail, extent, data, &after) == 0 && !draft->committing)
        draft_relocate(draft, before, after);
    stage_drop_tail(&tail);
}

void coalesce_crowded(struct draft *draft)
{
    struct staging *staging = draft->staging;

    while (!g_queue_is_empty(&draft->crowded)) {
        g_autofree uint64_t *position = g_queue_pop_head(&draft->crowded);

        /* A commit relocates only the bytes that are still where it found them. */
        while (draft->committing)
            if (waitq_wait(&staging->sent, FOREVER) < 0)
                return;
        fetch_around(draft, *position);
        if (task_semaphore_acquire(&staging->assemblies) < 0)
            return;

        struct extent extent = crowded_extent(draft, *position);

        if (extent_length(extent) > 0 && !survey_block(draft, *position).needs_fetching)
            coalesce(draft, extent);
        task_semaphore_release(&staging->assemblies);
    }
}
