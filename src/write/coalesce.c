#include "write/coalesce.h"

#include "write/content/assemble.h"
#include "write/content/stage.h"

/* A lower number would save more memory, and copy each block more often. */
#define CROWDED_SPANS 8

/* From the first to the last local byte of the block that `position` is in, or empty unless that
 * is crowded. An object that only reaches into the block is left out, and so stays whole. */
static struct extent crowded_extent(const struct draft *draft, uint64_t position)
{
    uint64_t start = position / POOL_BLOCK * POOL_BLOCK;
    uint64_t end = MIN(start + POOL_BLOCK, draft_size(draft));
    struct extent local = {end, end};
    unsigned count = 0;

    if (map_spans_in_use() <= draft->staging->spans_max)
        return (struct extent){0};
    while (start < end) {
        struct span span = map_at(draft->content, start);

        if (span_buffer(span))
            local = (struct extent){MIN(local.start, start), MIN(span.extent.end, end)};
        count += span.backing != NULL;
        start = span.extent.end;
    }
    return count >= CROWDED_SPANS ? local : (struct extent){0};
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
        if (task_semaphore_acquire(&staging->assemblies) < 0)
            return;

        struct extent extent = crowded_extent(draft, *position);

        if (extent_length(extent) > 0)
            coalesce(draft, extent);
        task_semaphore_release(&staging->assemblies);
    }
}
