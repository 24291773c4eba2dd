/* What the bucket said about one generation of an object. Immutable once shared, and counted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/auto.h"

/* Keys and values in turn, ending in NULL. A NULL list is empty. */
typedef const char *const *pairs;

struct object {
    const char *name; /* relative to the store's prefix */
    uint64_t size;
    int64_t generation; /* compare for equality only */
    int64_t metageneration;
    struct timespec updated;
    uint32_t crc32c;
    bool has_crc32c;
    bool unfinalized; /* it may grow within this generation, and has no checksum yet */
    pairs metadata;   /* the user's keys */
    pairs properties; /* content type and the like, which a rewrite carries over; store/'s own */
};

/* A counted copy of `model` and of all its strings, in one allocation. */
struct object *object_new(const struct object *model);
struct object *object_ref(const struct object *object);
/* Takes NULL. */
void object_unref(struct object *object);
DEFINE_AUTO(object, object_unref)

/* A copy under another name. */
struct object *object_renamed(const struct object *object, const char *name);

/* The bytes of memory that it takes. */
size_t object_footprint(const struct object *object);

/* The one mutable part: a place where readers keep how much of the content they have checked, for
 * as long as anyone, the kernel included, may have cached some of it. */
GBytes **object_read_notes(const struct object *object);

/* The value of `key`, or NULL. */
const char *pairs_get(pairs list, const char *key);
