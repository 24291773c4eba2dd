#include "write/content/stage.h"

void stage_drop_tail(struct buffer **tail)
{
    if (*tail)
        backing_unref(&g_steal_pointer(tail)->backing);
}

/* Takes over the reference to `buffer`. */
static void keep_as_tail(struct buffer **tail, struct buffer *buffer)
{
    stage_drop_tail(tail);
    *tail = buffer;
    if (buffer->length == POOL_BLOCK)
        stage_drop_tail(tail);
}

/* Maps as much of `rest` as fits to the end of `buffer`, and returns how much that is. */
static size_t assign(struct map *staged, struct extent *rest, struct buffer *buffer)
{
    size_t length = MIN(extent_length(*rest), POOL_BLOCK - buffer->length);

    map_set(staged,
            (struct span){{rest->start, rest->start + length}, &buffer->backing, buffer->length});
    rest->start += length;
    return length;
}

static bool stage_in_memory(struct shelf *shelf, struct buffer **tail, struct map *staged,
                            const char *data)
{
    struct buffer *buffers[STAGE_MAX / POOL_BLOCK + 1];
    struct extent rest = staged->extent;
    size_t room = MIN(*tail ? buffer_room(*tail) : 0, extent_length(rest));
    size_t fresh = pool_blocks_for(extent_length(rest) - room);
    size_t reused = room > 0;

    if (!shelf_admits(shelf, fresh) || !buffers_try_new(shelf, buffers + reused, fresh))
        return false;
    if (reused)
        buffers[0] = g_steal_pointer(tail);
    for (size_t i = 0; i < reused + fresh; i++) {
        size_t length = assign(staged, &rest, buffers[i]);

        buffer_append(buffers[i], data, length);
        data += length;
        keep_as_tail(tail, buffers[i]);
    }
    return true;
}

static TASK_FN int stage_on_disk(struct shelf *shelf, struct buffer **tail, struct map *staged,
                                 const char *data)
{
    struct extent rest = staged->extent;
    int result = 0;

    while (result == 0 && extent_length(rest) > 0) {
        /* Taken out of `tail`, so that no other write appends to it meanwhile. */
        struct buffer *buffer = *tail && !(*tail)->block ? g_steal_pointer(tail) : NULL;

        if (!buffer && (result = buffer_new_on_disk(shelf, &buffer)) < 0)
            break;

        size_t length = assign(staged, &rest, buffer);

        result = buffer_append_on_disk(buffer, data, length);
        data += length;
        keep_as_tail(tail, buffer);
    }
    return result;
}

int stage_bytes(struct shelf *shelf, struct buffer **tail, struct extent extent, const char *data,
                struct map **staged)
{
    AUTO(map) map = map_new(extent);
    size_t blocks = pool_blocks_for(extent_length(extent));

    g_assert(extent_length(extent) <= STAGE_MAX);
    int result =
        stage_in_memory(shelf, tail, map, data) ? 0 : stage_on_disk(shelf, tail, map, data);

    /* The disk cannot stand in, but readers will give their blocks back. */
    while (result < 0 && shelf_admits(shelf, blocks) && shelf_leaves_room(shelf, blocks) &&
           shelf_wait_for_room(shelf, blocks) == 0)
        if (stage_in_memory(shelf, tail, map, data))
            result = 0;
    if (result == 0)
        *staged = g_steal_pointer(&map);
    return result;
}
