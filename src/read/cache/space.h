/* Every change to the cache's directory, within its cap. Mounts take turns under a lock and share
 * a ledger of the space in use, so no index is kept. Calls block, and must not overlap.
 *
 * They return 0 or a negative errno: -EAGAIN if a bounded amount of work did not make enough room,
 * and -EBUSY if another mount kept the lock. */
#pragma once

#include "read/cache/segment.h"

#define SPACE_UNLIMITED INT64_MAX

struct space;

struct space *space_new(const char *path, int64_t cap);
void space_free(struct space *space);

/* Stores `stretch`, evicting what was used least recently. */
int space_store(struct space *space, const struct cache_key *key, const struct stretch *stretch);

/* Deletes all that is cached of an object of `size` bytes. */
int space_remove(struct space *space, const struct cache_key *key, uint64_t size);

/* Evicts down to the cap. */
int space_trim(struct space *space);

/* Has what is cached under one key stand for another, of the same `size`. */
int space_rekey(struct space *space, const struct cache_key *from, const struct cache_key *to,
                uint64_t size);

/* The disk space of all that is pinned. It looks at every file, and may overlap with other calls.
 */
int64_t space_pinned(const char *path);
