/* What an appender is, for the files that make and use one. */
#pragma once

#include "base/random_id.h"
#include "store/fingerprint.h"
#include "store/gcs/grpc/write_stream.h"

struct appender {
    struct store_appender base;
    struct write_stream stream;
    struct random_id write_id;  /* if it made the object */
    struct fingerprint content; /* of all that is durable, between calls */
    bool fenced;
};

struct appender *appender_new(struct rapid *rapid, const char *name);

/* As their namesakes in append.h. */
TASK_FN int appender_append(struct appender *appender, const struct store_body *body);
struct object *appender_object(const struct appender *appender);
TASK_FN int appender_finalize(struct appender *appender);
TASK_FN void appender_free(struct appender *appender);

/* Frees an appender whose object is of no use, and deletes that unless someone else has taken it
 * over. Goes on in the background if the task is cancelled. */
TASK_FN void appender_discard(struct appender *appender);
