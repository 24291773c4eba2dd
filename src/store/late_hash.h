/* Where objects are appended to, one that was just finalized may for a moment be described with
 * the hash that it had before. */
#pragma once

#include "store/store.h"

/* Whether `object`, which has a checksum, has `crc32c`: 0, -EBADMSG or -ECANCELED. Before it says
 * no in such a bucket, it stats the object a few times. On success `current`, unless it is NULL,
 * gets a reference to the description that agrees. */
TASK_FN int store_confirm_crc32c(struct store *store, const struct object *object, uint32_t crc32c,
                                 struct object **current);

/* For a caller that knows only that its bytes do not match `object`: 0 if the same version has
 * since been given another hash, -EBADMSG or -ECANCELED. */
TASK_FN int store_await_other_crc32c(struct store *store, const struct object *object);
