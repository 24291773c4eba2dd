/* Bytes of a draft that are in an object. A map uses each remote at one place in the file only. */
#pragma once

#include "write/content/staging.h"

enum remote_role {
    REMOTE_FILE,     /* a file in its own right: a base, or the source of a copy */
    REMOTE_PART,     /* ours, and made to be concatenated or moved into place */
    REMOTE_UNLINKED, /* ours: a base that has lost its name */
};

struct remote {
    struct backing backing;
    struct staging *staging;
    struct store *store;
    struct object *object;
    enum remote_role role;
    bool owned; /* to be deleted with the last reference */
    bool was_read;
    unsigned readers;
    struct prefetcher *prefetcher; /* NULL unless it has been read lately */
    GList link;                    /* in the staging's `prefetching`, if its data is not NULL */
    struct tally *downloaded;      /* of the ranges that map_fetch has had; NULL until the first */
};

/* The caller gets a reference. */
struct remote *remote_new(struct staging *staging, struct store *store, const struct object *object,
                          enum remote_role role);

/* Whether its object has the name and the version of `object`. */
bool remote_is(const struct remote *remote, const struct object *object);

/* `grown` is its object, with bytes appended. */
void remote_grow(struct remote *remote, const struct object *grown);

/* A map that holds all of `object`, from `start` on. */
struct map *remote_map(struct staging *staging, struct store *store, const struct object *object,
                       enum remote_role role, uint64_t start);

/* As prefetcher_read, for a span of a remote, which it keeps alive meanwhile. */
TASK_FN int remote_read(struct span span, deliver_fn *deliver, void *arg);

/* NULL if `span` is a hole or is on this machine. */
static inline struct remote *span_remote(struct span span)
{
    return span.backing && span.backing->kind == BACKING_REMOTE ? (struct remote *)span.backing
                                                                : NULL;
}

/* NULL unless `span` is the whole of an object. */
struct remote *span_whole_remote(struct span span);

/* Each remote that `map` names, once. Takes no references. */
GPtrArray *map_remotes(const struct map *map);

/* Downloads what `map`, which is no longer than `single_max`, has in objects. `local` is the same
 * bytes in buffers and holes. Fails as store_read or shelf_wait_for_room does, and with -EIO from
 * the moment that the ranges of an object add up to the wrong checksum. */
TASK_FN int map_fetch(const struct map *map, struct map **local);
