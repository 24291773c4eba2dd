/* An upload in several requests, whose length need not be known until its end. Nothing shows in the
 * bucket before it is finished. What change.h says of conditions and errors holds here too.
 *
 * What has been sent can be neither read nor changed, and the upload is bound to its target's name.
 * After any failure it can only be freed. -EPIPE means that the server has lost it or found it
 * damaged, so that a new one may succeed. */
#pragma once

#include "store/change.h"

struct store_stream;

/* How the back end wants the bytes cut into chunks. */
struct stream_shape {
    size_t grain;       /* every chunk but the last is a multiple of it */
    size_t longest;     /* a multiple of `grain`; equal to it if the chunks must be of one size */
    unsigned in_flight; /* how many may be sent at once */
    unsigned doubles_every; /* after so many chunks both sizes double, as there may be only so many;
                               or 0 */
    bool copies;            /* store_stream_copy works */
};

/* Where a chunk goes. */
struct stream_place {
    uint64_t offset;
    unsigned index; /* how many come before it */
    bool is_last;   /* so it may have any length up to the longest; only where several may be in
                       flight */
};

/* Keeps no pointer into `target`. -EOPNOTSUPP where the bucket has no such uploads. */
TASK_FN int store_stream_open(struct store *store, const struct store_target *target,
                              struct store_stream **stream);

/* For the chunk of that index. */
struct stream_shape store_stream_shape(const struct store_stream *stream, unsigned index);

/* Chunks that are in flight together may be given in any order. */
TASK_FN int store_stream_send(struct store_stream *stream, struct stream_place place,
                              const struct store_body *body);

/* The same for a range of an object, which the server copies. */
TASK_FN int store_stream_copy(struct store_stream *stream, struct stream_place place,
                              const struct object *source, uint64_t offset, uint64_t length);

/* Once every send has returned: adds `last`, which may be empty, checks the whole against its
 * checksum, and makes the object if the target's conditions still hold.
 *
 * `metadata` takes the place of the target's. A difference that the back end cannot make in the
 * same step is made just after; if only that fails, the log says so and the result is 0. */
TASK_FN int store_stream_finish(struct store_stream *stream, const struct store_body *last,
                                pairs metadata, struct object **made);

/* Abandons it, unless it was finished. No call may be in progress. */
TASK_FN void store_stream_free(struct store_stream *stream);
