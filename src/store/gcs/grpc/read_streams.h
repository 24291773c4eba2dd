/* The open BidiReadObject streams: a few for each generation being read, a bounded number in all,
 * each closed once it has been idle for a while. */
#pragma once

#include "store/gcs/grpc/read_stream.h"

struct read_streams *read_streams_new(unsigned limit);
/* Closes them all. No source may be held. */
TASK_FN void read_streams_free(struct read_streams *all);

/* The source for that generation, which the caller holds until it lets go. */
struct read_source *read_source_hold(struct read_streams *all, const struct object *object);
void read_source_release(struct read_source *source);

/* Says that the object has reached `size`. A stream or handle from before it grew may know only the
 * old size, so they are all given up, except `keep`, which may be NULL. */
void read_source_renew(struct read_source *source, uint64_t size, const struct read_stream *keep);

/* A stream on which to ask for a range, before the next yield. With `fresh` it is a new one without
 * a handle, whose first reply therefore describes the object. Fails only with -ECANCELED. */
TASK_FN int read_source_stream(struct read_source *source, const struct rpc *rpc, bool fresh,
                               struct read_stream **stream);
