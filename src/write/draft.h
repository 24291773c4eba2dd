/* The content of an open file: a base version, with whatever has been written over it. A commit
 * makes it the next version, which becomes the base.
 *
 * Reads, writes and truncation may come at any time, also during a commit, which takes the content
 * as it was when it began. The caller runs the functions marked "exclusive" one at a time. */
#pragma once

#include "write/content/content.h"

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
 * for the network. Fails with the disk's errno, or -EFBIG, or as outflow_allow_write does. */
TASK_FN int draft_write(struct draft *draft, uint64_t offset, const void *data, size_t size);

/* 0, or the error of a write that failed and has been neither repeated nor truncated away. */
int draft_gap_error(const struct draft *draft);

/* These two do not yield. Zeroing does not change the size. Both may fail as
 * outflow_allow_change does. */
int draft_truncate(struct draft *draft, uint64_t size);
int draft_zero(struct draft *draft, uint64_t offset, uint64_t length);

/* Makes `source`, an object of the same store, the whole content, for the next commit to copy on
 * the server. */
void draft_assign(struct draft *draft, const struct object *source);

/* Exclusive. Says that the bytes of `from` are now those of `to`, after our own rename. */
void draft_repin(struct draft *draft, const struct object *from, const struct object *to);

/* Exclusive. For a draft that cannot become `target`: leaves what `gcsfuse recover` needs in the
 * temp directory, or elsewhere if that is full, and logs `reason` with what was saved. Fails if
 * nothing was. Waits for the server for a few seconds at most. The draft stays as it is. */
TASK_FN int draft_save(struct draft *draft, const struct store_target *target, const char *reason);

/* Exclusive. Copies what the draft holds at the call to the new file `path`, whose keeper counts
 * those bytes as unsent from then on. -EFBIG if they are more than `most` or than one request
 * takes, or are not all on this machine. */
TASK_FN int draft_copy_out(struct draft *draft, const char *path, uint64_t most, uint64_t *size,
                           uint32_t *crc32c);

/* Puts what the draft holds at the call in the disk cache, as the content of `made`. A commit does
 * that by itself. */
TASK_FN void draft_cache(struct draft *draft, const struct object *replaced,
                         const struct object *made);
/* Has the disk cache follow our own rename of an object. */
void staging_note_move(struct staging *staging, struct store *store, const struct object *from,
                       const struct object *to);
