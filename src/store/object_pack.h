/* Objects as base/pack.h has them. The files of read/cache/name_file.h hold this form, so a change
 * to it needs a new version of those. */
#pragma once

#include "base/pack.h"
#include "store/object.h"

/* `*object` may be NULL. Reading gives a reference, and drops any that `*object` was. */
void pack_object(struct pack *pack, struct object **object);
