/* Chooses how a draft becomes an object. Each way relocates what it has published. */
#include <errno.h>

#include "store/append.h"
#include "write/content/stage.h"
#include "write/upload/body.h"
#include "write/upload/by_append.h"
#include "write/upload/by_stream.h"
#include "write/upload/early_parts.h"
#include "write/upload/parts.h"
#include "write/upload/upload.h"

struct commit {
    struct draft *draft;
    const struct map *content;
    const struct store_target *target;
    struct object **made;
    bool edited;
};

/* Ends the switch that the caller began before the request that gave `result`. */
static int adopt(const struct commit *commit, int result)
{
    if (result == 0)
        draft_relocate_into(commit->draft, commit->content, *commit->made, REMOTE_FILE);
    draft_end_switch(commit->draft);
    return result;
}

static TASK_FN int commit_copy(const struct commit *commit, const struct object *source)
{
    draft_begin_switch(commit->draft);
    return adopt(commit, store_copy(commit->draft->store, source, commit->target, commit->made));
}

static TASK_FN int commit_single(const struct commit *commit)
{
    struct draft *draft = commit->draft;
    AUTO(map) before = map_slice(commit->content, commit->content->extent);
    AUTO(map) local = NULL;
    int result = map_fetch(before, &local);

    if (result < 0)
        return result;
    draft_relocate(draft, before, local);
    draft_begin_switch(draft);
    result = body_upload(draft->store, commit->target, local, commit->made);
    if (!commit->edited && local->extent.end >= SMALL_OBJECT)
        return adopt(commit, result);
    /* The next commit would only have to fetch these bytes again, so they stay. */
    draft_end_switch(draft);
    return result;
}

static bool has_reusable_span(const struct map *content)
{
    MAP_FOREACH (span, content)
        if (span_is_reusable(span))
            return true;
    return false;
}

static TASK_FN int publish(const struct commit *commit)
{
    if (stream_leads_to(commit->draft, commit->target))
        return commit_by_stream(commit->draft, commit->target, commit->made);
    if (outflow_loss(commit->draft) < 0)
        return outflow_loss(commit->draft);
    if (store_can_append(commit->draft->store))
        return commit_by_append(commit->draft, commit->target, commit->made);

    const struct map *content = commit->content;
    const struct remote *first = span_whole_remote(map_at(content, 0));
    bool fits_one_request = content->extent.end <= commit->draft->staging->single_max;

    if (first && first->role != REMOTE_PART && first->object->size == content->extent.end)
        return commit_copy(commit, first->object);
    if ((!fits_one_request || has_reusable_span(content)) && parts_are_allowed(commit->draft)) {
        int result = parts_commit(commit->draft, commit->target, commit->made);

        if (result == 0 || result == -ECANCELED || parts_are_allowed(commit->draft))
            return result;
    }
    return fits_one_request ? commit_single(commit)
                            : commit_by_stream(commit->draft, commit->target, commit->made);
}

/* A small file stays in memory after its commit. */
static void note_sent(const struct commit *commit)
{
    MAP_FOREACH (span, commit->content)
        buffer_note_sent(span_buffer(span));
}

int draft_commit(struct draft *draft, const struct store_target *target, struct object **made)
{
    AUTO(map) content = map_slice(draft->content, draft->content->extent);
    struct commit commit = {draft, content, target, made, draft->edited};

    g_assert(!draft->committing);
    draft->committing = content;
    draft->edited = false;
    outflow_begin_commit(draft);

    int result = early_parts_finish(draft);

    if (result == 0)
        result = publish(&commit);
    if (result < 0)
        draft->edited |= commit.edited;
    else if (span_remote(map_at(draft->content, 0)))
        stage_drop_tail(&draft->tail);
    if (result == 0) {
        note_sent(&commit);
        caching_finish(draft, content, target->replaces, *made);
    }
    outflow_end_commit(draft);
    draft->committing = NULL;
    waitq_wake_all(&draft->staging->sent);
    return result;
}

void draft_give_way(struct draft *draft, bool wanted)
{
    draft->gives_way = wanted;
}
