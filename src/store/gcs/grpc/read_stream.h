/* One BidiReadObject stream, which carries the ranges of many readers at once. A task of its own
 * receives the replies, straight into the readers' memory. */
#pragma once

#include "store/gcs/grpc/rpc.h"

/* One generation of an object, while it is being read or has streams. */
struct read_source {
    struct read_streams *all;
    char *key;
    char *name;
    int64_t generation;
    uint64_t size; /* all of `streams` know of this much */
    struct route route;
    GQueue streams; /* those that take new ranges */
    unsigned holders;
};

/* What one reader waits for: the rest of a range, or with no `range` the object's description. */
struct want {
    const struct store_range *range;
    size_t length;
    size_t filled; /* and checked */

    int64_t id;
    const char *fault; /* what was wrong with its data; no more is then taken */
    bool cut_short;    /* the server knows of fewer bytes */
    struct waitq changed;
    GList link;
};

struct read_stream {
    struct rapid *rapid;
    struct read_source *source;
    struct grpc_stream *call;
    GByteArray *spec; /* packed, until the first message takes it along */
    bool used_handle;
    struct task_mutex sending;
    int64_t last_id;

    GQueue wants;
    struct want *landing; /* whose memory holds the piece being received */
    int64_t latest_id;    /* of the last piece */
    int64_t stall_timeout;
    uint64_t replies; /* begun */
    bool receiving;   /* in the middle of one */
    struct object *described;

    bool retired;
    bool ended;
    bool malformed;
    struct waitq emptied;
    GList in_source;
    GList in_all;
};

struct read_stream *read_stream_new(struct read_source *source, const struct rpc *rpc, bool fresh);
/* Returns once the stream has ended and its readers have left. */
TASK_FN void read_stream_receive(struct read_stream *stream);
void read_stream_free(struct read_stream *stream);

/* Takes no more ranges, and closes when it has none. */
void read_stream_retire(struct read_stream *stream);
/* The bytes that are yet to come. */
uint64_t read_stream_load(const struct read_stream *stream);

/* `want->changed` is woken by whatever concerns it, and the stream stays until it leaves. */
TASK_FN void read_stream_join(struct read_stream *stream, struct want *want);
TASK_FN void read_stream_leave(struct read_stream *stream, struct want *want);
