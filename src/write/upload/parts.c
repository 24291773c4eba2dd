#include "write/upload/parts.h"

#include <errno.h>

#include "write/upload/body.h"
#include "write/upload/zeros.h"

#define MERGES_AT_ONCE 16

struct job {
    struct draft *draft;
    struct map *slice;
    const struct zeros *zeros; /* for a hole that is to be built */
};

bool parts_are_allowed(const struct draft *draft)
{
    return draft->staging->parallel_uploads && store_can_concat(draft->store);
}

bool span_is_reusable(struct span span)
{
    const struct remote *remote = span_whole_remote(span);

    if (!remote || remote->role == REMOTE_PART)
        return remote != NULL;
    return remote->object->size >= SMALL_OBJECT &&
           store_suits_concat(remote->store, remote->object);
}

static TASK_FN int upload(struct draft *draft, const struct map *slice)
{
    g_autofree char *name = store_scratch_name(draft->store);
    AUTO(map) local = NULL;
    AUTO(object) part = NULL;
    int result = map_fetch(slice, &local);

    if (result == 0)
        result = body_upload(draft->store, &(struct store_target){.name = name}, local, &part);
    if (result != 0)
        return result;
    draft_relocate_into(draft, slice, part, REMOTE_PART);
    return part->size == extent_length(slice->extent) ? 0 : -EIO;
}

int part_upload(struct draft *draft, const struct map *slice)
{
    struct task_semaphore *requests = &draft->staging->part_requests;
    int result = task_semaphore_acquire(requests);

    if (result < 0)
        return result;
    result = draft->keeps_local ? -ECANCELED : upload(draft, slice);
    task_semaphore_release(requests);
    return result;
}

/* Every span of `slice` is reusable. A part that is whole here is used nowhere else in the file,
 * so once this has been relocated nothing needs it. */
static TASK_FN int concat(struct draft *draft, const struct map *slice,
                          const struct store_target *target, enum remote_role role,
                          struct object **made)
{
    struct remote *remotes[STORE_CONCAT_MAX];
    const struct object *sources[STORE_CONCAT_MAX];
    size_t count = 0;
    bool consume = true;

    MAP_FOREACH (span, slice) {
        g_assert(count < STORE_CONCAT_MAX && span_whole_remote(span));
        remotes[count] = (struct remote *)span.backing;
        sources[count] = remotes[count]->object;
        consume &= remotes[count++]->role == REMOTE_PART;
    }
    draft_begin_switch(draft);
    int result = store_concat(draft->store, target, sources, count, consume, made);

    if (result == 0) {
        for (size_t i = 0; consume && i < count; i++)
            remotes[i]->owned = false;
        draft_relocate_into(draft, slice, *made, role);
    }
    draft_end_switch(draft);
    return result;
}

static TASK_FN void spawn(struct task_group *group, TASK_FN int (*fn)(void *), struct job job)
{
    task_group_spawn_in_turn(group, fn, g_memdup2(&job, sizeof job));
}

static TASK_FN int run_merge(void *arg)
{
    g_autofree struct job *job = arg;
    AUTO(map) slice = job->slice;
    g_autofree char *name = store_scratch_name(job->draft->store);
    AUTO(object) made = NULL;
    int result =
        concat(job->draft, slice, &(struct store_target){.name = name}, REMOTE_PART, &made);

    return result == 0 && made->size != extent_length(slice->extent) ? -EIO : result;
}

static bool should_go_on(const struct task_group *group)
{
    return group->error == 0 && !task_cancelled();
}

static TASK_FN int join(struct task_group *group)
{
    int result = task_group_join(group);

    return result == 0 && task_cancelled() ? -ECANCELED : result;
}

int parts_merge(struct draft *draft, const struct map *slice)
{
    struct task_group merges = {.limit = MERGES_AT_ONCE};
    uint64_t position = slice->extent.start;

    while (position < slice->extent.end && should_go_on(&merges)) {
        struct extent group = {position, position};
        struct span span = map_at(slice, position);
        unsigned count = 0;

        for (; count < STORE_CONCAT_MAX && span_is_reusable(span); count++) {
            group.end = span.extent.end;
            span = map_at(slice, group.end);
        }
        if (count > 1)
            spawn(&merges, run_merge, (struct job){draft, map_slice(slice, group)});
        position = count > 0 ? group.end : span.extent.end;
    }
    return join(&merges);
}

static TASK_FN int run_upload(void *arg)
{
    g_autofree struct job *job = arg;
    AUTO(map) slice = job->slice;

    return part_upload(job->draft, slice);
}

static TASK_FN int run_build(void *arg)
{
    g_autofree struct job *job = arg;
    AUTO(map) hole = job->slice;

    return zeros_build(job->zeros, job->draft, hole);
}

static bool needs_sending(struct span span)
{
    return !span_is_reusable(span) && extent_length(zeros_worth_building(span)) == 0;
}

/* What the part that begins at `start` should hold. */
static struct extent next_part(const struct map *content, uint64_t start, size_t part_size)
{
    uint64_t limit = MIN(start + part_size, content->extent.end);
    uint64_t end = start;
    struct span span;

    while (end < limit && needs_sending(span = map_at(content, end)))
        end = MIN(span.extent.end, limit);
    return (struct extent){start, end};
}

/* Makes every span reusable from `position` on, and advances it; perhaps not to the end. */
static TASK_FN int upload_round(struct draft *draft, struct zeros *zeros, uint64_t *position)
{
    const struct staging *staging = draft->staging;
    const struct map *content = draft->committing;
    struct task_group uploads = {.limit = MAX(staging->window / staging->part_size, 1)};
    unsigned count = 0;
    int result = 0;

    while (result == 0 && *position < content->extent.end && count++ < staging->unmerged_max &&
           should_go_on(&uploads)) {
        struct extent part = next_part(content, *position, staging->part_size);
        struct extent hole = zeros_worth_building(map_at(content, *position));

        if (draft->gives_way) {
            result = -ERESTART;
        } else if (extent_length(part) > 0) {
            *position = part.end;
            spawn(&uploads, run_upload, (struct job){draft, map_slice(content, part)});
        } else if (extent_length(hole) == 0) {
            *position = map_at(content, *position).extent.end;
        } else if ((result = zeros_prepare(zeros, draft, extent_length(hole))) == 0) {
            *position = hole.end;
            spawn(&uploads, run_build, (struct job){draft, map_slice(content, hole), zeros});
        }
    }
    return join(&uploads) ?: result;
}

/* Leaves few enough spans before `end` for one concatenation. */
static TASK_FN int merge_up_to(struct draft *draft, uint64_t end)
{
    for (;;) {
        AUTO(map) slice = map_slice(draft->committing, (struct extent){0, end});

        if (slice->count <= STORE_CONCAT_MAX)
            return 0;

        int result = parts_merge(draft, slice);

        if (result < 0)
            return result;
    }
}

int parts_commit(struct draft *draft, const struct store_target *target, struct object **made)
{
    struct zeros zeros = {0};
    int result = 0;

    for (uint64_t position = 0; result == 0 && position < draft->committing->extent.end;) {
        result = upload_round(draft, &zeros, &position);
        if (result == 0)
            result = merge_up_to(draft, position);
    }
    zeros_clear(&zeros);
    return result < 0 ? result : concat(draft, draft->committing, target, REMOTE_FILE, made);
}
