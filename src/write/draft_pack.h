/* Leaving drafts to the next process. No byte is copied but to the spill file, which is passed on,
 * and parts stay in the bucket. An unfinished upload is abandoned, and begun again from the local
 * copy. No call on a draft may be in progress. */
#pragma once

#include "base/pack.h"
#include "write/draft.h"

/* Why the draft cannot be left at present, whatever the wait; or NULL. */
const char *draft_obstacle(const struct draft *draft);

/* These two are called over and over, until each gives NULL in place of what it is waiting for.
 * With `hurry`, they give up on what only saves time or tidies. */
const char *draft_wind_down(struct draft *draft, bool hurry);
const char *staging_wind_down(struct staging *staging, bool hurry);
/* For a draft that stays with this process after all. */
void draft_wind_up(struct draft *draft);

/* For what has wound down. The staging comes first, and a draft is read into one that is empty. */
void staging_pack(struct staging *staging, struct pack *pack);
void draft_pack(struct draft *draft, struct pack *pack);

/* The object that is the whole content, or NULL. Gives no reference. */
struct object *draft_sole_object(const struct draft *draft);
