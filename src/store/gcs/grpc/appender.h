/* What an appender is, for the files that make and use one. */
#pragma once

#include "store/fingerprint.h"
#include "store/gcs/grpc/write_stream.h"
#include "store/random_id.h"

struct store_appender {
    struct write_stream stream;
    struct random_id write_id;  /* if it made the object */
    struct fingerprint content; /* of all that is durable, between calls */
    bool fenced;
};

struct store_appender *appender_new(struct rapid *rapid, const char *name);

/* Frees an appender whose object is of no use, and deletes that unless someone else has taken it
 * over. Goes on in the background if the task is cancelled. */
TASK_FN void appender_discard(struct store_appender *appender);
