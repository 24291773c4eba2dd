/* What every way of making an object shares: describing it, and knowing it again afterwards. */
#pragma once

#include "store/fingerprint.h"
#include "store/json/call.h"
#include "store/json/encode.h"

struct making {
    struct random_id write_id;
    struct fingerprint content;
    struct object *made; /* set by `accept` */
};

/* Draws a write id and describes the object. NULL if its metadata is not UTF-8. */
TASK_FN json_t *making_begin(struct making *making, const struct api *api,
                             const struct store_target *target);

/* A POST to `url`, with the target's conditions, that gives the object. Its `arg` is `making`. */
struct call making_call(struct making *making, struct api *api, const char *action,
                        const struct store_target *target, GString *url);

/* Takes the `result` of the call that should have made the object. If that failed but an earlier
 * try may not have, looks in the bucket. Checks the content, and hands the object over. */
TASK_FN int making_end(struct making *making, const struct call *call, int result,
                       struct object **made);
