/* The bytes of one object that are in memory or on their way. */
#pragma once

#include "read/piece.h"

#define BUFFERS_MAX_DEMAND (2 * MIB)
#define LEASE_MAX_PIECES (BUFFERS_MAX_DEMAND / POOL_BLOCK)

struct buffers;

/* Bytes that are kept for one reader, whatever is dropped or evicted. */
struct lease {
    struct extent extent;
    size_t count;
    struct piece *pieces[LEASE_MAX_PIECES];
    struct iovec iov[LEASE_MAX_PIECES];
};

struct buffers *buffers_new(struct fetcher *fetcher, struct store *store,
                            const struct object *object);
void buffers_free(struct buffers *buffers);

/* `grown` is the same version at a larger size. */
void buffers_grow(struct buffers *buffers, const struct object *grown);

/* The bytes do not match the object's checksum, so none may stay here or in the disk cache. */
void buffers_distrust(struct buffers *buffers);

bool buffers_are_empty(const struct buffers *buffers);

/* Whether all of `extent` has arrived or been requested. */
bool buffers_cover(const struct buffers *buffers, struct extent extent);

/* Requests what `extent` lacks, waiting for memory while holding none. It may be
 * BUFFERS_MAX_DEMAND long, once widened to whole cache blocks. Returns 0 or -ECANCELED. */
TASK_FN int buffers_demand(struct buffers *buffers, struct extent extent);

/* Requests what `range` lacks. False if read-ahead is out of memory or connections. */
bool buffers_fetch_ahead(struct buffers *buffers, struct extent range);

/* Sends the request for `range` before it has memory, unless some of it is there already. False
 * if read-ahead is out of connections. Not for use with a disk cache. */
bool buffers_announce(struct buffers *buffers, struct extent range);

/* Lets go of the pieces that end in `range`, and of what was announced in it. */
void buffers_drop(struct buffers *buffers, struct extent range);

/* Lets go of pieces that no reader has leased, the furthest first, until only `target` bytes
 * of the pool will be in use once cancelled requests have ended. False if that was not enough. */
bool buffers_evict(struct buffers *buffers, size_t target);

/* Leases part of what has just been demanded, with no yield in between. */
void buffers_lease(struct buffers *buffers, struct extent extent, struct lease *lease);

bool lease_is_filled(const struct lease *lease);

/* The checksum of `iov[index]` of a filled lease, if it is known already; otherwise NULL. */
const uint32_t *lease_sum(const struct lease *lease, size_t index);

/* Waits until `lease->iov` is filled. Fails as store_read does. */
TASK_FN int lease_wait(const struct lease *lease);

/* If `consumed`, pieces that have now been read to their full length are let go. */
void lease_release(struct lease *lease, bool consumed);
