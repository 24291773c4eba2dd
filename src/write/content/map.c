#include "write/content/map.h"

#include "write/content/span_set.h"

/* The set holds no holes, and no two spans that could be one. */

static size_t spans_in_use;

size_t map_spans_in_use(void)
{
    return spans_in_use;
}

static void release(const struct span *span)
{
    backing_unref(span->backing);
    spans_in_use--;
}

struct map *map_new(struct extent extent)
{
    struct map *map = g_new(struct map, 1);

    *map = (struct map){extent, span_set_new()};
    return map;
}

void map_free(struct map *map)
{
    span_set_free(map->spans, release);
    g_free(map);
}

static struct span *first_ending_after(const struct map *map, uint64_t position)
{
    return span_set_first_ending_after(map->spans, position);
}

static struct span clip(struct span span, struct extent extent)
{
    struct extent overlap = extent_overlap(span.extent, extent);

    return (struct span){overlap, span.backing, span.offset + (overlap.start - span.extent.start)};
}

static void insert(struct map *map, struct span span)
{
    backing_ref(span.backing);
    span_set_insert(map->spans, span);
    map->count++;
    spans_in_use++;
}

static void erase(struct map *map, struct span span)
{
    span_set_remove(map->spans, span.extent.start);
    map->count--;
    release(&span);
}

struct span map_at(const struct map *map, uint64_t position)
{
    const struct span *next = first_ending_after(map, position);

    if (next && next->extent.start <= position)
        return clip(*next, (struct extent){position, UINT64_MAX});
    return (struct span){
        .extent = {position, next ? next->extent.start : MAX(position, map->extent.end)}};
}

static void punch(struct map *map, struct extent hole)
{
    struct span *span;

    while ((span = first_ending_after(map, hole.start)) && span->extent.start < hole.end) {
        struct span head = clip(*span, (struct extent){0, hole.start});
        struct span tail = clip(*span, (struct extent){hole.end, UINT64_MAX});

        if (extent_length(tail.extent) > 0) {
            *span = tail;
            if (extent_length(head.extent) > 0)
                insert(map, head);
        } else if (extent_length(head.extent) > 0) {
            *span = head;
        } else {
            erase(map, *span);
        }
    }
}

/* Whether both would put the same byte of the same backing at any one position. */
static bool in_line(const struct span *a, const struct span *b)
{
    return a->backing == b->backing &&
           (!a->backing || a->offset - a->extent.start == b->offset - b->extent.start);
}

/* `span` must lie in a hole. */
static void fill(struct map *map, struct span span)
{
    struct span *right = first_ending_after(map, span.extent.end);

    if (right && right->extent.start == span.extent.end && in_line(right, &span)) {
        span.extent.end = right->extent.end;
        erase(map, *right);
    }

    struct span *left = span.extent.start ? first_ending_after(map, span.extent.start - 1) : NULL;

    if (left && left->extent.end == span.extent.start && in_line(left, &span))
        left->extent.end = span.extent.end;
    else
        insert(map, span);
}

void map_set(struct map *map, struct span span)
{
    if (extent_length(span.extent) == 0)
        return;
    g_assert(span.extent.start >= map->extent.start && span.extent.end <= map->extent.end);
    if (!span.backing) {
        punch(map, span.extent);
        return;
    }
    backing_ref(span.backing);
    punch(map, span.extent);
    fill(map, span);
    backing_unref(span.backing);
}

void map_resize(struct map *map, uint64_t end)
{
    if (end < map->extent.end)
        punch(map, (struct extent){end, map->extent.end});
    map->extent.end = end;
}

struct map *map_of(struct extent extent, struct backing *backing)
{
    struct map *map = map_new(extent);

    map_set(map, (struct span){extent, backing, 0});
    return map;
}

/* Takes the first span off the front of `rest`. */
static bool take_span(const struct map *map, struct extent *rest, struct span *span)
{
    if (extent_length(*rest) == 0)
        return false;
    *span = clip(map_at(map, rest->start), *rest);
    rest->start = span->extent.end;
    return true;
}

static void copy_range(struct map *to, const struct map *from, struct extent extent)
{
    struct span span;

    while (take_span(from, &extent, &span))
        map_set(to, span);
}

struct map *map_slice(const struct map *map, struct extent extent)
{
    struct map *slice = map_new(extent);

    g_assert(extent.start >= map->extent.start && extent.end <= map->extent.end);
    copy_range(slice, map, extent);
    return slice;
}

void map_relocate(struct map *map, const struct map *before, const struct map *after)
{
    MAP_FOREACH (old, before) {
        struct extent rest = extent_overlap(old.extent, map->extent);
        struct span now;

        while (take_span(map, &rest, &now))
            if (in_line(&now, &old))
                copy_range(map, after, now.extent);
    }
}

struct span map_hull(const struct map *map, const struct backing *backing)
{
    struct span hull = {0};

    MAP_FOREACH (span, map) {
        if (span.backing != backing)
            continue;
        if (!hull.backing)
            hull = span;
        hull.extent.end = span.extent.end;
    }
    return hull;
}
