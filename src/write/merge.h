/* The metadata of an object that is about to be made. */
#pragma once

#include "store/object.h"

/* `object`'s keys with `changes` made, as `pairs` in `->pdata`. Either may be NULL. The strings
 * are borrowed. */
GPtrArray *metadata_merge(const struct object *object, GHashTable *changes);
