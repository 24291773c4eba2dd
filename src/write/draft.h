/* The content of an open file: a base generation, with whatever has been written over it. A commit
 * makes it the next generation, which becomes the base.
 *
 * Reads, writes and truncation may come at any time, also during a commit, which takes the content
 * as it was when it began. The caller runs the functions marked "exclusive" one at a time. */
#pragma once

#include "read/prefetcher.h"
#include "store/change.h"

struct staging_config {
    const char *temp_dir;
    bool parallel_uploads;
    unsigned connections;
    bool defer_uploads; /* send nothing before a commit */
};

/* Where the drafts of a process keep unsent bytes: the pool, and a file in the temp directory. */
struct staging;

struct staging *staging_new(const struct staging_config *config, struct pool *pool,
                            struct read_ahead *read_ahead);
/* Every draft must have been freed. Waits for their leftover parts to be deleted. */
TASK_FN void staging_free(struct staging *staging);

/* From now on, writes that would take more memory than this go to the temp directory. */
void staging_limit(struct staging *staging, size_t bytes);

/* For the pool's evictor: starts moving up to `missing` blocks to disk. */
void staging_evict(struct staging *staging, enum pool_use use, size_t missing);

struct draft;

/* Sends nothing. `base` is NULL for a new file. */
struct draft *draft_new(struct staging *staging, struct store *store, const struct object *base);
/* Discards what is not committed. No call may be in progress. */
TASK_FN void draft_free(struct draft *draft);

uint64_t draft_size(const struct draft *draft);

/* As prefetcher_read. -ESTALE if the base is gone, as it is for a moment while it is renamed. */
TASK_FN int draft_read(struct draft *draft, uint64_t offset, size_t size, deliver_fn *deliver,
                       void *arg);

/* Stages at most 1 MiB. Yields only when the pool is full, and then only for the local disk, never
 * for the network. Fails with the disk's errno, or -EFBIG. */
TASK_FN int draft_write(struct draft *draft, uint64_t offset, const void *data, size_t size);

/* Call it after each write, before acknowledging it: waits until the uploads have caught up and
 * there is room for another like it. */
TASK_FN void draft_throttle(struct draft *draft);

/* These two do not yield. Zeroing does not change the size. */
int draft_truncate(struct draft *draft, uint64_t size);
void draft_zero(struct draft *draft, uint64_t offset, uint64_t length);

/* Makes `source`, an object of the same store, the whole content, for the next commit to copy on
 * the server. */
void draft_assign(struct draft *draft, const struct object *source);

/* Exclusive. Publishes the content. If only the metadata of `target->replaces` has changed, that
 * is -ESTALE too, and the caller may try again at little cost. A failure loses nothing.
 * If it only had to append, `made` has the generation and the metadata that it had before. */
TASK_FN int draft_commit(struct draft *draft, const struct store_target *target,
                         struct object **made);

/* Exclusive. Says that the bytes of `from` are now those of `to`, after our own rename. */
void draft_repin(struct draft *draft, const struct object *from, const struct object *to);

/* Exclusive. Stops depending on the base, which is about to lose its name, by fetching what is
 * needed of it or keeping it aside on the server. With `remove`, the name is gone on success. */
TASK_FN int draft_keep_aside(struct draft *draft, const struct object *base, bool remove);

/* Exclusive. Writes the content to a new private file in the temp directory, whose name recalls
 * `name`, for a draft that cannot be committed. Logs any ranges that could not be recovered. */
TASK_FN int draft_save(struct draft *draft, const char *name, char **path);

/* Where objects are written by appending. `base` is what a commit would replace, or NULL. */

/* Whether enough has been written to be worth sending before the commit; and whether so much has
 * that the writer should wait for that. */
bool draft_can_send_early(const struct draft *draft, const struct object *base);
bool draft_is_behind(const struct draft *draft, const struct object *base);

/* Exclusive. Appends some of it to the base or to a scratch object. A failure is left for the
 * commit to meet. */
TASK_FN void draft_send_early(struct draft *draft, const struct store_target *target);

/* The size of `base` with all that the draft has appended to it. */
uint64_t draft_base_size(const struct draft *draft, const struct object *base);

/* Exclusive. Each gives up being the writer of the base. */
TASK_FN void draft_stop_appending(struct draft *draft);
TASK_FN int draft_finalize(struct draft *draft, const struct object *base,
                           struct object **finalized);

/* Exclusive, for a draft with no changes. `grown` is its base, which another has appended to. */
void draft_grow(struct draft *draft, const struct object *grown);
