/* An object that bytes of a draft are appended to. It holds the start of the file, and its remote
 * grows as bytes become durable. */
#pragma once

#include "write/state.h"

/* Turns to the object of `remote`, unless it is there already. Sends nothing. */
TASK_FN void append_target_select(struct append_target *into, struct remote *remote);

/* Turns to a new, empty scratch object that could become `target`. */
TASK_FN int append_target_open_scratch(struct draft *draft, struct append_target *into,
                                       const struct store_target *target);

/* Makes `target`, whose name is free, from `content`, which is no longer than `single_max`. */
TASK_FN int append_target_create(struct draft *draft, struct append_target *into,
                                 const struct store_target *target, const struct map *content);

/* Appends what `content` has past the end of the object, and relocates all that became durable.
 * Fails as store_appender_resume, store_append and map_fetch do. */
TASK_FN int append_target_send(struct draft *draft, struct append_target *into,
                               const struct map *content);

/* Whether the scratch object has the properties that `target` wants, which no patch can give it. */
bool append_target_suits(const struct append_target *into, const struct store_target *target);

/* Gives the scratch object this metadata, with a request only if it has other. */
TASK_FN int append_target_label(struct append_target *into, pairs metadata);

TASK_FN int append_target_finalize(struct append_target *into);
