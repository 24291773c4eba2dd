#include "base/chunk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/units.h"

static int read_file(int fd, uint64_t offset, char *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, buffer + done, length - done, (off_t)(offset + done)));

        if (got <= 0)
            return got < 0 ? -errno : -EIO;
        done += got;
    }
    return 0;
}

int chunk_read(const struct chunk *chunk, uint64_t start, void *buffer, size_t length)
{
    if (chunk->data)
        memcpy(buffer, (const char *)chunk->data + start, length);
    else if (chunk->fd < 0)
        memset(buffer, 0, length);
    else
        return read_file(chunk->fd, chunk->offset + start, buffer, length);
    return 0;
}

int chunk_extend_crc32c(const struct chunk *chunk, uint32_t *crc32c)
{
    char buffer[64 * KIB];

    if (chunk->data) {
        *crc32c = crc32c_extend(*crc32c, chunk->data, chunk->length);
        return 0;
    }
    for (uint64_t done = 0; done < chunk->length; done += sizeof buffer) {
        size_t length = MIN(chunk->length - done, sizeof buffer);
        int result = chunk_read(chunk, done, buffer, length);

        if (result < 0)
            return result;
        *crc32c = crc32c_extend(*crc32c, buffer, length);
    }
    return 0;
}

uint64_t chunks_length(const struct chunk *chunks, size_t count)
{
    uint64_t length = 0;

    for (size_t i = 0; i < count; i++)
        length += chunks[i].length;
    return length;
}

GArray *chunks_slice(const struct chunk *chunks, size_t count, uint64_t start, uint64_t length)
{
    GArray *slice = g_array_new(FALSE, FALSE, sizeof(struct chunk));

    for (size_t i = 0; i < count && length > 0; i++) {
        struct chunk part = chunks[i];
        uint64_t skip = MIN(start, part.length);

        part.data = part.data ? (const char *)part.data + skip : NULL;
        part.offset += skip;
        part.length = MIN(part.length - skip, length);
        if (part.length > 0)
            g_array_append_val(slice, part);
        start -= skip;
        length -= part.length;
    }
    return slice;
}

int chunks_crc32c(const struct chunk *chunks, size_t count, uint32_t *crc32c)
{
    int result = 0;

    *crc32c = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = chunk_extend_crc32c(&chunks[i], crc32c);
    return result;
}
