/* --as-of: settling which instant a mount shows. */
#pragma once

#include "cli/options.h"
#include "store/store.h"

/* What can be told from the options alone. */
bool as_of_check(const struct options *options, GError **error);

/* Gives the instant as text, for as_of_apply and the log; NULL if the bucket cannot show it. */
TASK_FN char *as_of_resolve(struct store *store, const struct options *options, GError **error);

void as_of_apply(struct store *store, const char *instant);
