/* Bytes of drafts that are on this machine. A buffer is one pool block or one slot of the spill
 * file, is only ever appended to, and can move from the pool to the disk at any yield unless it is
 * pinned. No map notices. */
#pragma once

#include "base/chunk.h"
#include "base/sync.h"
#include "write/content/map.h"
#include "write/content/spill.h"

/* Keeps the buffers of a process, and decides which of them go to disk. */
struct shelf;

enum slot_fate {
    SLOT_REUSED,
    SLOT_SAVED,    /* a saved draft refers to it, so it stays as it is */
    SLOT_BORROWED, /* it is not in the spill file */
};

struct buffer {
    struct backing backing;
    size_t length;
    size_t unsent;    /* for the metrics: how much was written to it since it was last committed */
    uint32_t crc32c;  /* of all `length` bytes, taken while they were in the processor's cache */
    char *block;      /* NULL if it is only on disk */
    struct slot slot; /* `fd` is -1 if it is only in memory */
    enum slot_fate fate; /* of `slot`, when the buffer ends */

    struct shelf *shelf;
    unsigned pins;
    bool moving;
    int64_t last_used;
    GQueue *queue;
    GList link;
};

struct shelf *shelf_new(struct pool *pool, const char *temp_dir);
/* Nothing may refer to a buffer any more. */
TASK_FN void shelf_free(struct shelf *shelf);

const struct spill *shelf_spill(const struct shelf *shelf);

/* Starts moving up to `missing` blocks to disk. */
void shelf_evict(struct shelf *shelf, enum pool_use use, size_t missing);

/* Waits until the pool has `count` blocks for a writer, at most half of what it may hold. Fails
 * with -ECANCELED, or with the disk's errno if only the disk could make the room. */
TASK_FN int shelf_wait_for_room(struct shelf *shelf, size_t count);

/* Holds a writer back until `headroom` blocks are free for the next writes. A few bytes do not
 * wait for what readers hold. Fails as shelf_wait_for_room does. */
TASK_FN int shelf_throttle(struct shelf *shelf, size_t headroom);

/* Whether `count` blocks will come free with no help from the disk or from an upload. */
bool shelf_leaves_room(const struct shelf *shelf, size_t count);

/* Makes all `count` empty buffers in memory, or none. */
bool buffers_try_new(struct shelf *shelf, struct buffer **buffers, size_t count);
/* Fails with the disk's errno. */
TASK_FN int buffer_new_on_disk(struct shelf *shelf, struct buffer **buffer);

/* For at most a block of some other file, which must stay open and unchanged. Reads it once. */
TASK_FN int buffer_borrow(struct shelf *shelf, struct slot slot, size_t length,
                          struct buffer **buffer);

/* How much buffer_append would take. */
size_t buffer_room(const struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
/* For a buffer that has no block, and no other writer. Fails with the disk's errno. */
TASK_FN int buffer_append_on_disk(struct buffer *buffer, const void *data, size_t length);
/* Says that the next `length` bytes of the block have been filled. */
void buffer_grow(struct buffer *buffer, size_t length);

/* Takes its bytes out of those that the metrics call unsent. `buffer` may be NULL. */
void buffer_note_sent(struct buffer *buffer);

/* For a buffer that has a block, which then stays. */
void buffer_pin(struct buffer *buffer);
void buffer_unpin(struct buffer *buffer);

/* NULL if `span` is a hole or is in the bucket. */
static inline struct buffer *span_buffer(struct span span)
{
    return span.backing && span.backing->kind == BACKING_BUFFER ? (struct buffer *)span.backing
                                                                : NULL;
}

/* Where a hole or a span of a buffer is now. Memory stays valid only while it is pinned. */
struct chunk span_chunk(struct span span);

/* Sets the most blocks that writes may fill, and tells whether `count` more are within that. */
void shelf_limit(struct shelf *shelf, size_t count);
bool shelf_admits(const struct shelf *shelf, size_t count);

/* Starts moving every block to disk. Returns 0 once all are there; until then -EAGAIN, or the
 * disk's errno. */
int shelf_empty(struct shelf *shelf);
/* These are for a shelf that is empty. Reading a buffer gives a reference. */
void shelf_pack(struct shelf *shelf, struct pack *pack);
struct buffer *buffer_pack(struct shelf *shelf, struct buffer *buffer, struct pack *pack);
