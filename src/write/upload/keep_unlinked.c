/* Keeps an open file readable once its object has lost its name. */
#include <errno.h>

#include "store/append.h"
#include "store/object_size.h"
#include "write/upload/by_append.h"
#include "write/upload/upload.h"

static bool is_gone(int result)
{
    return result == -ESTALE || result == -ENOENT;
}

static TASK_FN int fetch_base(struct draft *draft, struct span needed)
{
    AUTO(map) before = map_new(needed.extent);
    AUTO(map) local = NULL;

    map_set(before, needed);
    int result = map_fetch(before, &local);

    if (result == 0)
        draft_relocate(draft, before, local);
    return result;
}

static TASK_FN int keep_in_bucket(struct draft *draft, const struct object *base, bool remove)
{
    store_expect_writing(draft->store, base->name);
    if (!remove && !store_can_copy(draft->store))
        return copy_by_append(draft, base);

    g_autofree char *name = store_scratch_name(draft->store);
    struct store_target target = {.name = name, .like = base};
    AUTO(object) kept = NULL;
    int result = remove ? store_move(draft->store, base, name, NULL, &kept)
                        : store_copy(draft->store, base, &target, &kept);

    if (result < 0)
        return result;

    AUTO(object) sized = object_keeping_size(kept, base);

    draft_retarget(draft, base, sized, REMOTE_UNLINKED);
    return 0;
}

static TASK_FN int keep_unlinked(struct draft *draft, const struct object *base, bool remove)
{
    struct remote *remote = draft_find(draft, base);

    if (remote) {
        struct span needed = map_hull(draft->content, &remote->backing);
        bool is_small =
            extent_length(needed.extent) <= MIN(SMALL_OBJECT, draft->staging->single_max);
        int result = is_small ? fetch_base(draft, needed) : -EFBIG;

        if (result < 0 && !is_gone(result) && result != -ECANCELED) {
            result = keep_in_bucket(draft, base, remove);
            if (result == 0)
                return 0;
        }
        /* If someone else has taken it away, there is nothing left to keep. */
        if (result < 0 && !is_gone(result))
            return result;
    }
    return remove ? store_delete(draft->store, base) : 0;
}

int draft_keep_unlinked(struct draft *draft, const struct object *base, bool remove)
{
    draft_begin_switch(draft);
    int result = keep_unlinked(draft, base, remove);

    draft_end_switch(draft);
    return result;
}
