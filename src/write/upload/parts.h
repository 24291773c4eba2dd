/* Building an object from parts: uploading them, and concatenating them. */
#pragma once

#include "write/state.h"

TASK_FN bool parts_are_allowed(const struct draft *draft);

/* Whether `span` could be a source of a concatenation as it is, and is worth it. */
bool span_is_reusable(struct span span);

/* Uploads `slice` when its turn comes, fetching what it needs, and relocates it into the part.
 * Fails with -ECANCELED if the draft `keeps_local` by then. */
TASK_FN int part_upload(struct draft *draft, const struct map *slice);

/* Concatenates neighbours among the reusable spans of `slice`, up to STORE_CONCAT_MAX into one
 * part, and relocates them. */
TASK_FN int parts_merge(struct draft *draft, const struct map *slice);

/* Publishes `draft->committing` and relocates it. No part may be under way. */
TASK_FN int parts_commit(struct draft *draft, const struct store_target *target,
                         struct object **made);
