/* Fetching what no reader has asked for, beyond sequential read-ahead: whether it is allowed, and
 * a place for more of it than the pool holds. Nothing here yields unless it says so. */
#pragma once

#include "store/store.h"

struct read_ahead;

/* Guessing is allowed until this is called. */
void guess_disable(struct read_ahead *shared);
/* Every policy that guesses, at bytes or at names, asks this or guess_may_fetch first. */
bool guess_is_enabled(const struct read_ahead *shared);
/* Also false for a storage class that has a retrieval fee. */
bool guess_may_fetch(const struct read_ahead *shared, const struct object *object);

/* Lets objects be fetched whole: into the disk cache if there is one, and otherwise into an unnamed
 * file in `temp_dir`. Call it once `shared` has its cache and its limit. */
TASK_FN void guess_use_temp_dir(struct read_ahead *shared, const char *temp_dir);

enum guess_result {
    GUESS_TAKEN,   /* it is there, on its way, or in the queue */
    GUESS_NO_ROOM, /* for its bytes, or for one more object; asking later may succeed */
    GUESS_REFUSED, /* guess_may_fetch says no, or it is empty, growing, kept out of the cache, or
                      likely to be left after its head */
};

/* Fetches that version whole, in parallel with others and in the order of the calls, on what
 * readers leave of the pool and the connections. Any prefetcher of it then finds the bytes, or
 * waits for those on their way; what is still in the queue it fetches itself, and only once.
 * A failure is left for the reader to meet. The bytes may be dropped at any time. */
enum guess_result guess_fetch_whole(struct read_ahead *shared, struct store *store,
                                    const struct object *object);

/* Sends no more requests for it. What has arrived stays. */
void guess_withdraw(struct read_ahead *shared, struct store *store, const struct object *object);

/* About how many more bytes guess_fetch_whole would take. */
uint64_t guess_room(struct read_ahead *shared);

/* The temp directory is full, and its room is needed for what cannot be fetched again. Returns
 * once all guessed bytes have left it. Not cancellable. */
TASK_FN void guess_give_way(struct read_ahead *shared);
