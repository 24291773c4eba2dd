/* An object that bytes of a draft are appended to. It holds the start of the file, and its remote
 * grows as bytes become durable. */
#pragma once

#include "write/remote.h"

/* All zeros is none. */
struct outlet {
    struct remote *remote;           /* counted */
    struct store_appender *appender; /* NULL until it is needed */
    char **metadata;                 /* what a scratch object has been given, as `pairs` */
    char **properties;               /* likewise */
};

TASK_FN void outlet_close(struct outlet *outlet);

/* Turns to the object of `remote`, unless it is there already. Sends nothing. */
TASK_FN void outlet_select(struct outlet *outlet, struct remote *remote);

/* Turns to a new, empty scratch object that could become `target`. */
TASK_FN int outlet_open_scratch(struct draft *draft, struct outlet *outlet,
                                const struct store_target *target);

/* Makes `target`, whose name is free, from `content`, which is no longer than `single_max`. */
TASK_FN int outlet_create(struct draft *draft, struct outlet *outlet,
                          const struct store_target *target, const struct map *content);

/* Appends what `content` has past the end of the object, and settles all that became durable. Fails
 * as store_appender_resume, store_append and map_fetch do. */
TASK_FN int outlet_send(struct draft *draft, struct outlet *outlet, const struct map *content);

/* Whether the scratch object has the properties that `target` wants, which no patch can give it. */
bool outlet_suits(const struct outlet *outlet, const struct store_target *target);

/* Gives the scratch object this metadata, with a request only if it has other. */
TASK_FN int outlet_label(struct outlet *outlet, pairs metadata);

TASK_FN int outlet_finalize(struct outlet *outlet);
