/* What only adds to an unfinalized object is appended to it, and a small new file is made under its
 * own name. Anything else goes to a scratch object, which is then moved into place: making an
 * appendable object would replace the old one at once. */
#include "write/upload/by_append.h"

#include <errno.h>

#include "store/append.h"
#include "store/object_size.h"
#include "write/upload/append_target.h"
#include "write/upload/upload.h"

/* One is being sent while the program writes the next. */
#define READY_PARTS 2

static bool has_scratch(const struct draft *draft)
{
    return draft->append_target.remote && draft->append_target.remote->role == REMOTE_PART;
}

/* The base or the draft's scratch object, if `content` begins with all of it and it can grow. */
static struct remote *extendable(const struct draft *draft, const struct map *content,
                                 const struct object *base)
{
    struct remote *first = span_whole_remote(map_at(content, 0));

    if (first && first->role == REMOTE_PART)
        return first == draft->append_target.remote ? first : NULL;
    return first && base && base->unfinalized && remote_is(first, base) ? first : NULL;
}

static TASK_FN void select_object(struct draft *draft, const struct object *base)
{
    if (draft->append_target.remote && remote_is(draft->append_target.remote, base))
        return;

    struct remote *remote = remote_new(draft->staging, draft->store, base, REMOTE_FILE);

    append_target_select(&draft->append_target, remote);
    backing_unref(&remote->backing);
}

/* Growth is a conflict too, which the conditions of a move cannot see. */
static TASK_FN int check_unchanged(struct store *store, const struct object *base)
{
    AUTO(object) now = NULL;
    int result = store_stat(store, base->name, &now);

    if (result < 0)
        return result == -ENOENT ? -ESTALE : result;
    return object_same_version(now, base) && object_same_metadata(now, base) &&
                   now->size == base->size
               ? 0
               : -ESTALE;
}

static TASK_FN int move_into_place(struct draft *draft, const struct store_target *target,
                                   struct object **made)
{
    struct remote *scratch = draft->append_target.remote;
    AUTO(object) moved = NULL;

    draft_begin_switch(draft);
    int result = store_move(draft->store, scratch->object, target->name, target->replaces, &moved);

    if (result == 0) {
        *made = object_keeping_size(moved, scratch->object);
        scratch->owned = false;
        draft_retarget(draft, scratch->object, *made, REMOTE_FILE);
        append_target_close(&draft->append_target);
    }
    draft_end_switch(draft);
    return result;
}

static TASK_FN int commit_scratch(struct draft *draft, const struct store_target *target,
                                  struct object **made)
{
    int result = append_target_send(draft, &draft->append_target, draft->committing)
                     ?: append_target_label(&draft->append_target, target->metadata);

    if (result == 0 && target->replaces)
        result = check_unchanged(draft->store, target->replaces);
    return result ?: move_into_place(draft, target, made);
}

static TASK_FN int commit_rewrite(struct draft *draft, const struct store_target *target,
                                  struct object **made)
{
    return append_target_open_scratch(draft, &draft->append_target, target)
               ?: commit_scratch(draft, target, made);
}

/* One who may not update metadata can give it only to a new object. */
static TASK_FN int commit_sent_early(struct draft *draft, const struct store_target *target,
                                     struct object **made)
{
    int result = append_target_suits(&draft->append_target, target)
                     ? append_target_label(&draft->append_target, target->metadata)
                     : -EOPNOTSUPP;

    if (result == -EOPNOTSUPP || result == -EACCES)
        return commit_rewrite(draft, target, made);
    return result ?: commit_scratch(draft, target, made);
}

static TASK_FN int commit_in_place(struct draft *draft, const struct store_target *target,
                                   struct object **made)
{
    int result = append_target_send(draft, &draft->append_target, draft->committing);

    if (result == 0)
        *made = object_at_size(target->replaces, draft->committing->extent.end);
    return result == -EOPNOTSUPP ? commit_rewrite(draft, target, made) : result;
}

static TASK_FN int commit_new(struct draft *draft, const struct store_target *target,
                              struct object **made)
{
    AUTO(map) content = map_slice(draft->committing, draft->committing->extent);
    int result = append_target_create(draft, &draft->append_target, target, content);

    if (result == 0)
        *made = object_ref(draft->append_target.remote->object);
    return result;
}

int commit_by_append(struct draft *draft, const struct store_target *target, struct object **made)
{
    const struct object *base = target->replaces;
    struct remote *start = extendable(draft, draft->committing, base);

    draft->holds_back = false;
    if (start && start->role == REMOTE_PART)
        return commit_sent_early(draft, target, made);
    if (start)
        append_target_select(&draft->append_target, start);
    else if (base && base->unfinalized && base->size == 0)
        select_object(draft, base);
    else if (!base && (draft->committing->extent.end <= draft->staging->single_max ||
                       !store_can_scratch(draft->store)))
        return commit_new(draft, target, made);
    else
        return commit_rewrite(draft, target, made);
    return commit_in_place(draft, target, made);
}

int copy_by_append(struct draft *draft, const struct object *base)
{
    struct remote *remote = draft_find(draft, base);

    if (!remote)
        return 0;

    AUTO(map) whole = map_of((struct extent){0, remote->object->size}, &remote->backing);
    struct append_target kept = {0};
    int result = append_target_open_scratch(draft, &kept, &(struct store_target){"", .like = base})
                     ?: append_target_send(draft, &kept, whole);

    append_target_close(&kept);
    return result;
}

/* Where the bytes that were written after `start` begin: an object that lies there has to be
 * copied on the way to them. */
static uint64_t skip_object(const struct map *content, uint64_t start)
{
    struct span span = map_at(content, start);
    const struct remote *remote = span_remote(span);

    return remote && span.extent.end == remote->object->size ? span.extent.end : start;
}

/* What could be sent now without regret; empty unless it is worth a request. */
static struct extent ready_extent(const struct draft *draft, const struct object *base)
{
    const struct staging *staging = draft->staging;

    if (staging->defer_uploads || draft->holds_back ||
        !runs_reach(&draft->runs, staging->part_size))
        return (struct extent){0};

    const struct remote *first = extendable(draft, draft->content, base);
    uint64_t start = first ? first->object->size : 0;
    uint64_t written = skip_object(draft->content, start);
    uint64_t end = runs_end_from(&draft->runs, written);

    /* A program that went back into what was sent would have it sent again at every such edit. */
    if (end - written < staging->part_size ||
        (!first &&
         (draft_size(draft) <= staging->single_max ||
          (has_scratch(draft) && draft_find(draft, draft->append_target.remote->object)))))
        return (struct extent){0};
    return (struct extent){start, end};
}

bool draft_can_send_early(const struct draft *draft, const struct object *base)
{
    return extent_length(ready_extent(draft, base)) > 0;
}

bool draft_is_behind(const struct draft *draft, const struct object *base)
{
    return extent_length(ready_extent(draft, base)) > READY_PARTS * draft->staging->part_size;
}

static TASK_FN int send_early(struct draft *draft, const struct store_target *target)
{
    if (!store_can_append(draft->store))
        return -EOPNOTSUPP;
    if (!target->replaces && !store_can_scratch(draft->store))
        return -EACCES;

    struct extent ready = ready_extent(draft, target->replaces);

    if (extent_length(ready) == 0)
        return 0;

    struct extent extent = {ready.start, ready.start + draft->staging->part_size};
    AUTO(map) step = map_slice(draft->content, extent);
    struct remote *first = extendable(draft, draft->content, target->replaces);
    int result = first ? 0 : append_target_open_scratch(draft, &draft->append_target, target);

    if (first)
        append_target_select(&draft->append_target, first);
    return result ?: append_target_send(draft, &draft->append_target, step);
}

void draft_send_early(struct draft *draft, const struct store_target *target)
{
    draft->holds_back = send_early(draft, target) < 0;
}

uint64_t draft_base_size(const struct draft *draft, const struct object *base)
{
    const struct remote *remote = draft->append_target.remote;

    return remote && remote_is(remote, base) ? MAX(remote->object->size, base->size) : base->size;
}

void draft_stop_appending(struct draft *draft)
{
    append_target_close(&draft->append_target);
}

int draft_finalize(struct draft *draft, const struct object *base, struct object **finalized)
{
    select_object(draft, base);

    int result = append_target_finalize(&draft->append_target);

    if (result == 0)
        *finalized = store_appender_object(draft->append_target.appender);
    append_target_close(&draft->append_target);
    return result;
}

void draft_grow(struct draft *draft, const struct object *grown)
{
    struct extent added = {draft_size(draft), grown->size};
    struct remote *remote = draft_find(draft, grown);

    if (remote) {
        backing_ref(&remote->backing);
        remote_grow(remote, grown);
    } else {
        remote = remote_new(draft->staging, draft->store, grown, REMOTE_FILE);
    }
    map_resize(draft->content, added.end);
    map_set(draft->content, (struct span){added, &remote->backing, added.start});
    backing_unref(&remote->backing);
}
