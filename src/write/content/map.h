/* Where each byte of a stretch of a file is kept. Does no I/O. */
#pragma once

#include <stdbool.h>

#include "base/auto.h"
#include "read/extent.h"
#include "write/content/backing.h"

struct span {
    struct extent extent;
    struct backing *backing; /* NULL for a hole */
    uint64_t offset;         /* of the first byte, in `backing` */
};

static inline bool span_is_shed(struct span span)
{
    return span.backing && span.backing->kind == BACKING_SHED;
}

/* Holds a reference to each backing that it names. */
struct map {
    struct extent extent;
    struct span_set *spans;
    size_t count; /* of spans, not counting holes */
};

/* The heap that a span takes, and how many there are in all the maps of the process. */
#define MAP_SPAN_COST 40
size_t map_spans_in_use(void);

/* One hole. */
struct map *map_new(struct extent extent);
/* Nothing but the start of `backing`. */
struct map *map_of(struct extent extent, struct backing *backing);
/* A copy of `extent`, which must lie within `map`. */
struct map *map_slice(const struct map *map, struct extent extent);
void map_free(struct map *map);
DEFINE_AUTO(map, map_free)

/* The longest span that starts at `position`; empty at the map's end. It takes no reference. */
struct span map_at(const struct map *map, uint64_t position);

/* The map may change between turns. */
#define MAP_FOREACH(name, map)                                                                     \
    for (struct span name = map_at(map, (map)->extent.start); extent_length((name).extent) > 0;    \
         (name) = map_at(map, (name).extent.end))

/* `span` must lie within the map. */
void map_set(struct map *map, struct span span);

/* Cuts the map short, or adds a hole. */
void map_resize(struct map *map, uint64_t end);

/* `before` and `after` are the same bytes in two places. Wherever `map` still agrees with `before`,
 * makes it agree with `after`. */
void map_relocate(struct map *map, const struct map *before, const struct map *after);

/* The least span that takes in every use of `backing`, all of which must be in line with each
 * other; empty if there is none. */
struct span map_hull(const struct map *map, const struct backing *backing);
