/* Objects as base/pack.h has them. */
#pragma once

#include "base/pack.h"
#include "store/object.h"

/* `*object` may be NULL. Reading gives a reference, and drops any that `*object` was. */
void pack_object(struct pack *pack, struct object **object);
