#include "write/upload/early_parts.h"

#include <errno.h>

#include "write/coalesce.h"
#include "write/upload/by_stream.h"
#include "write/upload/parts.h"
#include "write/upload/upload.h"

struct sending {
    struct draft *draft;
    struct map *slice;
};

/* The first span is left out: programs go back to patch a header, and an object that is no longer
 * whole has to be fetched and sent again. */
static TASK_FN int merge_parts(struct draft *draft)
{
    struct extent rest = {map_at(draft->content, 0).extent.end, draft_size(draft)};
    AUTO(map) slice = map_slice(draft->content, rest);

    draft->unmerged_parts = 0;
    draft->merging = true;
    int result = parts_merge(draft, slice);

    draft->merging = false;
    return result;
}

static TASK_FN int run_part(void *arg)
{
    g_autofree struct sending *sending = arg;
    struct draft *draft = sending->draft;
    struct staging *staging = draft->staging;

    if (part_upload(draft, sending->slice) < 0)
        draft->keeps_local = true;
    staging->sending -= extent_length(sending->slice->extent);
    map_free(sending->slice);
    waitq_wake_all(&staging->sent);

    if (++draft->unmerged_parts >= staging->unmerged_max && !draft->merging && !draft->committing &&
        !draft->keeps_local && merge_parts(draft) < 0)
        draft->keeps_local = true;
    waitq_wake_all(&staging->sent);
    return 0;
}

static void start_part(struct draft *draft, struct extent extent)
{
    struct sending *sending = g_new(struct sending, 1);

    *sending = (struct sending){draft, map_slice(draft->content, extent)};
    draft->staging->sending += extent_length(extent);
    task_group_spawn(&draft->background, run_part, sending);
}

static bool has_a_part_to_send(const struct draft *draft)
{
    const struct staging *staging = draft->staging;

    return !staging->defer_uploads && !draft->keeps_local &&
           draft_size(draft) > staging->single_max && runs_reach(&draft->runs, staging->part_size);
}

static TASK_FN void start_parts(struct draft *draft)
{
    struct extent part;

    if (has_a_part_to_send(draft) && !parts_are_allowed(draft)) {
        /* Asking may cost a request, so it is not done at every write. A commit asks for itself. */
        draft->keeps_local |= !draft->committing && !task_cancelled();
        return;
    }
    while (has_a_part_to_send(draft) && !task_cancelled()) {
        /* A commit has the objects of the draft to itself. */
        if (draft->committing)
            waitq_wait(&draft->staging->sent, FOREVER);
        else if (runs_take(&draft->runs, draft->staging->part_size, &part))
            start_part(draft, part);
    }
}

void draft_throttle(struct draft *draft)
{
    struct staging *staging = draft->staging;

    coalesce_crowded(draft);
    caching_keep_pace(draft);
    stream_keep_pace(draft);
    start_parts(draft);
    while (draft->background.children.length > 0 && staging->sending > staging->window)
        if (waitq_wait(&staging->sent, FOREVER) < 0)
            return;
    /* If there is no room to be had, the write that needs it will say so. */
    while (shelf_throttle(staging->shelf, staging->headroom / POOL_BLOCK) < 0 &&
           !task_cancelled() && streams_make_room(staging))
        continue;
}

int early_parts_finish(struct draft *draft)
{
    struct extent last = runs_ending_at(&draft->runs, draft_size(draft));

    if (draft->background.children.length > 0 && extent_length(last) > 0 &&
        extent_length(last) <= draft->staging->part_size)
        start_part(draft, last);
    runs_clear(&draft->runs);
    task_group_join(&draft->background);
    draft->unmerged_parts = 0;
    draft->keeps_local = false;
    return task_cancelled() ? -ECANCELED : 0;
}
