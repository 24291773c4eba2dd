/* The bytes of an object that a draft has written over or cut off. No reader asks for them, but the
 * object's checksum takes them in. */
#pragma once

#include "write/content/remote.h"

/* Whether the object of `span`, a span of `content`, has a checksum and any such bytes. */
bool has_hidden_bytes(const struct map *content, struct span span);

/* For after a read of `slice`, and before its reply. Reads the hidden bytes of its objects as far
 * as all the others have been read, so that the last read gets the verdict. `*content` is the whole
 * draft, and may change meanwhile. Fetches no stretch that is longer than all that has been read.
 * Returns 0, -EBADMSG or -ECANCELED: bytes that nobody wants fail no read by being out of reach. */
TASK_FN int hidden_bytes_check(struct map *const *content, const struct map *slice);
