/* The policy for one reader that moves forward through a file. */
#pragma once

#include "read/policy.h"

struct stream {
    uint64_t start;     /* of the first read */
    uint64_t next;      /* the end of the furthest read */
    uint64_t requested; /* where the next range begins */
    uint64_t announced; /* the end of the furthest range announced */
    uint64_t foreseen;  /* where a stride expects the stream to end, or 0 */
    struct extent held; /* covers all that was fetched for it and not dropped */
    uint64_t io_size;   /* a rolling average of read sizes */
    uint64_t streak;    /* reads that went forward, less a penalty for what they skipped */
    uint64_t pace;      /* bytes that it has lately read in one horizon */
    uint64_t lap_start; /* where and when the measuring of that began again */
    int64_t lap_began;
};

void stream_begin(struct stream *stream, struct extent read);

/* Whether a read at `offset` is a soft seek: into the window, or just out of order. */
bool stream_is_near(const struct stream *stream, uint64_t offset);

void stream_advance(struct stream *stream, const struct policy_read *read,
                    const struct policy_actions *actions);

/* Whether it has earned a window. */
bool stream_is_sequential(const struct stream *stream);

/* Requests what the window lacks, but nothing at or past `fence`. */
void stream_fetch_ahead(struct stream *stream, const struct policy_read *read, uint64_t fence,
                        const struct policy_actions *actions);

/* Drops the window. If the reader returns, it has to earn another. */
void stream_abandon(struct stream *stream, const struct policy_actions *actions);
