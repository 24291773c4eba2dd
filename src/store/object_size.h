/* An unfinalized object grows within its version, and replies give a size that may lag. */
#pragma once

#include "store/object.h"

/* `object` as it is, or was, at `size`. If that is not its size, the result is unfinalized. */
struct object *object_at_size(const struct object *object, uint64_t size);

/* `object`, at `size` if it is unfinalized and its own size lags behind that. */
struct object *object_at_least(const struct object *object, uint64_t size);

/* A reference to `reply`, which speaks of the same bytes as `known`, with the size of `known`. */
struct object *object_keeping_size(const struct object *reply, const struct object *known);
