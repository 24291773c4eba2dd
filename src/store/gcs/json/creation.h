/* What every way of making an object shares: describing it, and knowing it again afterwards. */
#pragma once

#include "store/fingerprint.h"
#include "store/gcs/json/encode.h"
#include "store/gcs/json/json.h"

struct creation {
    struct random_id write_id;
    struct fingerprint content;
    struct object *made; /* set by `accept` */
};

/* Draws a write id and describes the object. NULL if its metadata is not UTF-8. */
TASK_FN json_t *creation_begin(struct creation *creation, const struct api *api,
                               const struct store_target *target);

/* A POST to `url`, with the target's conditions, that gives the object. Its `arg` is `creation`. */
struct call creation_call(struct creation *creation, struct api *api, const char *action,
                          const struct store_target *target, GString *url);

/* Takes the `result` of the call that should have made the object. If that failed but an earlier
 * try may not have, looks in the bucket. Checks the content, and hands the object over. */
TASK_FN int creation_end(struct creation *creation, const struct call *call, int result,
                         struct object **made);
