#include "write/content/assemble.h"

#include <errno.h>
#include <string.h>

#include "write/content/disk.h"

struct scatter {
    const struct map *map;
    char *data;
    struct span hull;
};

/* Leaves out the bytes of the hull that have been written over. */
static void scatter(void *arg, const struct iovec *iov, size_t count)
{
    const struct scatter *to = arg;
    uint64_t position = to->hull.extent.start;

    for (size_t i = 0; i < count; i++) {
        struct extent piece = {position, position + iov[i].iov_len};

        while (position < piece.end) {
            struct span span = map_at(to->map, position);
            size_t length = MIN(span.extent.end, piece.end) - position;

            if (span.backing == to->hull.backing)
                memcpy(to->data + (position - to->map->extent.start),
                       (char *)iov[i].iov_base + (position - piece.start), length);
            position += length;
        }
    }
}

static TASK_FN int copy_local(const struct map *map, char *data)
{
    g_autoptr(GArray) spilled = g_array_new(false, false, sizeof(struct disk_io));

    MAP_FOREACH (span, map) {
        if (span_is_shed(span))
            return -ENOSPC;
        if (span_remote(span))
            continue;

        struct chunk chunk = span_chunk(span);
        struct disk_io io = {chunk.fd, chunk.offset, data + (span.extent.start - map->extent.start),
                             chunk.length};

        if (chunk.data)
            memcpy(io.data, chunk.data, chunk.length);
        else if (chunk.fd >= 0)
            g_array_append_val(spilled, io);
        else
            memset(io.data, 0, chunk.length);
    }
    return disk_read((const struct disk_io *)spilled->data, spilled->len);
}

int map_assemble(const struct map *map, char *data)
{
    g_autoptr(GPtrArray) remotes = map_remotes(map);
    int result = copy_local(map, data);

    for (unsigned i = 0; i < remotes->len && result == 0; i++) {
        struct scatter to = {map, data, map_hull(map, remotes->pdata[i])};

        result = remote_read(to.hull, scatter, &to);
    }
    return result;
}
