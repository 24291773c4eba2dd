/* What the bucket said about one version of an object. Immutable once shared, and counted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/auto.h"
#include "store/version.h"

/* Keys and values in turn, ending in NULL. A NULL list is empty. */
typedef const char *const *pairs;

struct object {
    const char *name; /* relative to the store's prefix */
    uint64_t size;
    struct version version;
    struct version metadata_version; /* tells apart the changes of metadata within `version` */
    struct timespec updated;
    uint32_t crc32c;
    bool has_crc32c;
    bool unfinalized;    /* it may grow within this version, and has no checksum yet */
    bool retained;       /* its bucket's retention period or hold bars its deletion, or did */
    bool abridged;       /* a holder has dropped some of `metadata`; never so in a reply */
    bool may_be_special; /* it is undescribed, and looks like a symlink or a special file */
    bool undescribed; /* from a listing that has no metadata or checksums: store_stat gives them */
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

/* Takes NULL, which has the version of no object. */
struct version object_version(const struct object *object);

/* Whether both exist and have the same version. Their names are not compared. */
bool object_same_version(const struct object *a, const struct object *b);
/* For two that have the same version: whether no change of metadata lies between them. */
bool object_same_metadata(const struct object *a, const struct object *b);
/* Whether two objects that are or were one file are known to hold the same bytes. A checksum that
 * they both lack shows nothing. */
bool object_same_content(const struct object *a, const struct object *b);

/* For sorting an array of pointers. */
int object_compare_names(const void *a, const void *b);

/* The bytes of memory that it takes. */
size_t object_footprint(const struct object *object);

/* The one mutable part: a place where readers keep how much of the content they have checked, for
 * as long as anyone, the kernel included, may have cached some of it. */
GBytes **object_read_notes(const struct object *object);

/* The value of `key`, or NULL. */
const char *pairs_get(pairs list, const char *key);
