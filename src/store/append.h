/* Buckets whose objects are written by appending. What change.h says holds here too.
 *
 * There, store_stream_open, store_concat and store_copy fail with -EOPNOTSUPP. store_upload still
 * works, and still leaves the old object whole until the new one is complete. */
#pragma once

#include "store/change.h"

TASK_FN bool store_can_append(struct store *store);

/* Whether a commit that turned `before`, which may be NULL, into `after` did so by appending. */
bool store_has_appended(const struct store *store, const struct object *before,
                        const struct object *after);

/* The one writer of an object. Once another has taken over, its calls fail with -ESTALE. */
struct store_appender;

/* Makes an empty object, which shows at once. `target->replaces` must be NULL. */
TASK_FN int store_appender_create(struct store *store, const struct store_target *target,
                                  struct store_appender **appender);

/* Takes over an `unfinalized` object. -ESTALE if it is gone or its size is not `object->size`, and
 * -EOPNOTSUPP if it has been finalized since. */
TASK_FN int store_appender_resume(struct store *store, const struct object *object,
                                  struct store_appender **appender);

/* Adds bytes, flushing every 16 MiB, and returns once all are durable. One call at a time. After a
 * failure some of them may have been added, as the object's size then shows. */
TASK_FN int store_append(struct store_appender *appender, const struct store_body *body);

/* The object as far as it is durable. The caller gets a reference. */
struct object *store_appender_object(const struct store_appender *appender);

/* Ends the appending for good, and checks the object's checksum if all of it came through here. */
TASK_FN int store_appender_finalize(struct store_appender *appender);

/* Leaves the object as it is. Does not wait for the server. */
TASK_FN void store_appender_free(struct store_appender *appender);

/* The size of an `unfinalized` object lags in listings. This gives the object with its true size,
 * or -ESTALE if that version is gone. store_stat does it by itself. */
TASK_FN int store_measure(struct store *store, const struct object *object,
                          struct object **measured);
