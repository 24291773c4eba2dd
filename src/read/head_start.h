/* The first bytes of files that nobody reads yet, kept until a prefetcher takes them over. */
#pragma once

#include "read/buffers.h"

struct head_starts;

struct head_starts *head_starts_new(struct fetcher *fetcher);
TASK_FN void head_starts_free(struct head_starts *starts);

/* As read_ahead_start_file. All of them together get at most `share` bytes of the pool.
 * `skimmed` is all that the reader is expected to want, or 0. */
bool head_starts_add(struct head_starts *starts, struct store *store, const struct object *object,
                     uint64_t skimmed, size_t share);

/* Hands over what was fetched of that version at that size, or returns NULL. */
struct buffers *head_starts_take(struct head_starts *starts, struct store *store,
                                 const struct object *object);

/* As buffers_evict, beginning with the file that is expected last. */
bool head_starts_evict(struct head_starts *starts, size_t target);
