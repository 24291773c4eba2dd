/* Private to store/: whether objects may be built from parts, which must be free to delete at once.
 *
 * The bucket says so to those who may examine it. For others, a new object shows it by its class,
 * its hold and its retention: one that was uploaded anyway, or else an empty one made for that. */
#pragma once

#include "base/sync.h"
#include "store/change.h"

struct parts_verdict {
    bool known;
    bool allowed;
    unsigned lookups;           /* that have ended, with an answer or without */
    struct task_semaphore turn; /* to look it up */

    bool has_sample;
    bool sample_suits;
    struct object *probe; /* while it is being deleted */
    struct task_group cleanup;
};

/* `made` is a new object that was given no properties of another. */
void parts_note_sample(struct store *store, const struct object *made);

/* -EACCES if the bucket may not be examined. */
TASK_FN int parts_ask_bucket(struct store *store, bool *allowed);

/* Takes the result of making a part, or of joining some, and returns it. */
int parts_forgo_if_denied(struct store *store, int result);

TASK_FN void parts_verdict_clear(struct parts_verdict *parts);
