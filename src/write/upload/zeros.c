#include "write/upload/zeros.h"

#include <errno.h>

#include "write/upload/body.h"

/* A shorter hole is sent in about the time that the requests to build it would take. */
#define HOLE_MIN (8 * MIB)

void zeros_clear(struct zeros *zeros)
{
    while (zeros->count > 0)
        backing_unref(&zeros->rungs[--zeros->count]->backing);
}

struct extent zeros_worth_building(struct span span)
{
    uint64_t length = extent_length(span.extent);
    uint64_t built = span.backing || length < HOLE_MIN ? 0 : length / ZEROS_UNIT * ZEROS_UNIT;

    return (struct extent){span.extent.start, span.extent.start + built};
}

static TASK_FN int upload_unit(const struct draft *draft, struct remote **made)
{
    g_autofree char *name = store_scratch_name(draft->store);
    AUTO(map) hole = map_new((struct extent){0, ZEROS_UNIT});
    AUTO(object) unit = NULL;
    int result = body_upload(draft->store, &(struct store_target){.name = name}, hole, &unit);

    if (result == 0)
        *made = remote_new(draft->staging, draft->store, unit, REMOTE_PART);
    return result;
}

/* Concatenates `front`, which may be NULL, and `times` copies of `rung`. */
static TASK_FN int repeat(const struct remote *front, const struct remote *rung, size_t times,
                          struct remote **made)
{
    g_autofree char *name = store_scratch_name(rung->store);
    const struct object *sources[STORE_CONCAT_MAX];
    size_t count = 0;
    AUTO(object) joined = NULL;

    if (front)
        sources[count++] = front->object;
    for (size_t i = 0; i < times; i++)
        sources[count++] = rung->object;

    int result = store_concat(rung->store, &(struct store_target){.name = name}, sources, count,
                              false, &joined);

    if (result == 0)
        *made = remote_new(rung->staging, rung->store, joined, REMOTE_PART);
    return result;
}

static uint64_t rung_size(unsigned index)
{
    uint64_t size = ZEROS_UNIT;

    while (index-- > 0)
        size *= STORE_CONCAT_MAX;
    return size;
}

int zeros_prepare(struct zeros *zeros, const struct draft *draft, uint64_t length)
{
    g_assert(length < rung_size(ZEROS_RUNGS));
    while (rung_size(zeros->count) <= length) {
        struct remote **next = &zeros->rungs[zeros->count];
        int result = zeros->count == 0 ? upload_unit(draft, next)
                                       : repeat(NULL, next[-1], STORE_CONCAT_MAX, next);

        if (result < 0)
            return result;
        zeros->count++;
    }
    return 0;
}

/* One concatenation for each digit of the length, counted in rungs. The caller releases `*part`,
 * also after a failure. */
static TASK_FN int add_up(const struct zeros *zeros, uint64_t length, struct remote **part)
{
    for (unsigned i = 0; i < ZEROS_RUNGS; i++) {
        size_t digit = length / rung_size(i) % STORE_CONCAT_MAX;
        struct remote *shorter = *part;

        if (digit == 0)
            continue;

        int result = repeat(shorter, zeros->rungs[i], digit, part);

        if (result < 0)
            return result;
        if (shorter)
            backing_unref(&shorter->backing);
    }
    return *part && (*part)->object->size == length ? 0 : -EIO;
}

int zeros_build(const struct zeros *zeros, struct draft *draft, const struct map *hole)
{
    struct remote *part = NULL;
    int result = add_up(zeros, extent_length(hole->extent), &part);

    if (result == 0) {
        AUTO(map) built = map_of(hole->extent, &part->backing);

        draft_relocate(draft, hole, built);
    }
    if (part)
        backing_unref(&part->backing);
    return result;
}
