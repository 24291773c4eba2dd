/* The BidiWriteObject stream of one appendable object, and what is known of the object across
 * streams. Each function is part of one try, and returns as an rpc's `attempt` does. */
#pragma once

#include "store/gcs/grpc/rpc.h"

struct write_stream {
    struct rapid *rapid;
    char *name;
    int64_t generation;    /* 0 until the object is known to exist */
    struct object *object; /* as last described, or NULL */
    uint64_t durable;
    uint64_t sent; /* we cannot have made the object longer than this */

    struct grpc_stream *call; /* NULL between streams */
    struct route route;
    enum grpc_code last_code; /* that ended a stream */
    GList idle_link;          /* has `data` while it is among the idle ones */
};

/* As rpc_run, for a copy of `rpc` whose tries use `stream`. The rest are for those tries, of which
 * only so many run at once. Between them the stream may be closed, to make way for others. */
TASK_FN int write_stream_run(struct write_stream *stream, const struct rpc *rpc);

/* Opens a stream that makes the object, if nothing has its name. */
TASK_FN int write_stream_create(struct write_stream *stream, struct rpc *rpc, Pb__Object *object);

/* Makes sure that a stream is open on the object, and that `durable` is where to go on from. With
 * no handle this takes over. -ESTALE if the object holds bytes that may not be ours. */
TASK_FN int write_stream_connect(struct write_stream *stream, struct rpc *rpc);

/* Sends bytes that belong at `offset`. */
TASK_FN int write_stream_send(struct write_stream *stream, struct rpc *rpc, uint64_t offset,
                              const struct store_body *piece, bool flush, bool report);

/* Waits until `size` bytes are durable. The last piece must have asked for a report. */
TASK_FN int write_stream_await(struct write_stream *stream, struct rpc *rpc, uint64_t size);

/* Finalizes the object. `crc32c` is of all of it, and may be NULL. */
TASK_FN int write_stream_finish(struct write_stream *stream, struct rpc *rpc,
                                const uint32_t *crc32c);

/* Leaves the object appendable. A stream can be opened again. */
void write_stream_close(struct write_stream *stream);
