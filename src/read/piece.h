/* Pieces of an object, one pool block each, and the range requests that fill them.
 *
 * A piece lives while it is listed in its file's index, pinned by a reader or for the disk cache,
 * or being filled. A request is cancelled once none of the pieces that it has yet to fill is listed
 * or pinned. An announced request has no pieces yet, and is cancelled unless it gets them soon,
 * or a reader is still waiting for the file. */
#pragma once

#include "base/pool.h"
#include "base/sync.h"
#include "read/cache/cache.h"
#include "read/extent.h"
#include "read/stash/stash.h"
#include "store/store.h"

/* Runs the requests of every file; they may outlive their file. */
struct fetcher {
    struct pool *pool;
    struct cache *cache; /* NULL if there is none */
    struct stash *stash; /* likewise */
    struct task_group tasks;
    unsigned spare_ahead; /* how many more requests read-ahead may start */
    size_t returning;     /* blocks of cancelled requests, soon back in the pool */
    int64_t quickest; /* the least time that a long range has taken lately; 0 before the first */
    int64_t quickest_at;
};

/* Where pieces come from, and where they are listed. */
struct source {
    struct fetcher *fetcher;
    struct store *store;
    struct object *object;
    struct cache_entry *cached; /* NULL if the object is not cached on disk */
    GTree *index;               /* from the address of a piece's `extent.end` to the piece */
    GQueue announced;           /* struct fetch */
};

struct piece {
    struct extent extent;
    char *block;
    size_t filled;
    uint32_t crc32c; /* of all of it, if `is_summed` */
    bool is_summed;
    bool ahead;    /* no reader had asked for it when it was requested */
    size_t served; /* the index's to count */

    struct pool *pool;
    GTree *index;        /* NULL once unlisted */
    struct fetch *fetch; /* NULL once filled or failed */
    unsigned pins;
    int error;
    struct waitq changed;
};

/* Lists pieces for `range`, which none overlaps, and starts one request for them unless it was
 * announced. Takes over pool_blocks_for(its length) `blocks`. */
void pieces_fetch(struct source *source, struct extent range, void **blocks, enum pool_use use);

/* Starts the read-ahead request that a later pieces_fetch of exactly `range` would. It goes past
 * the disk cache. */
void pieces_announce(struct source *source, struct extent range);

enum range_match {
    MATCH_EXACTLY,
    MATCH_OVERLAP
};

/* An announced range that matches `range`, or an empty one. No piece overlaps it. */
struct extent pieces_announced(const struct source *source, enum range_match match,
                               struct extent range);
/* Cancels the announced requests that overlap `range`. */
void pieces_retract(struct source *source, struct extent range);

void piece_pin(struct piece *piece);
void piece_unpin(struct piece *piece);
void piece_unlist(struct piece *piece);

/* Unlists it, with all that its request has yet to fill, unless a reader needs any of that. */
void piece_evict(struct piece *piece);

/* Whether piece_wait would need nothing more from the network. */
bool piece_has_landed(const struct piece *piece, uint64_t end);

/* Waits until a pinned piece is filled up to the file offset `end`. Fails as store_read does. */
TASK_FN int piece_wait(struct piece *piece, uint64_t end);
