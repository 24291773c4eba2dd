#include "read/guess.h"

#include "read/read_ahead.h"
#include "read/stash/stash.h"
#include "store/storage_class.h"

bool guess_may_fetch(const struct read_ahead *shared, const struct object *object)
{
    return guess_is_enabled(shared) && !storage_class_has_retrieval_fee(object);
}

enum guess_result guess_fetch_whole(struct read_ahead *shared, struct store *store,
                                    const struct object *object)
{
    struct stash *stash = read_ahead_stash(shared);

    if (!stash || !guess_may_fetch(shared, object) ||
        skim_length(&read_ahead_habits(shared)->skim, object->size) > 0 ||
        !stash_admits(stash, store, object))
        return GUESS_REFUSED;
    return stash_add(stash, store, object) ? GUESS_TAKEN : GUESS_NO_ROOM;
}

void guess_withdraw(struct read_ahead *shared, struct store *store, const struct object *object)
{
    stash_withdraw(stash_find(read_ahead_stash(shared), store, object));
}

uint64_t guess_room(struct read_ahead *shared)
{
    struct stash *stash = read_ahead_stash(shared);

    return stash ? stash_room(stash) : 0;
}

void guess_give_way(struct read_ahead *shared)
{
    struct stash *stash = read_ahead_stash(shared);

    if (stash)
        stash_give_way(stash);
}
