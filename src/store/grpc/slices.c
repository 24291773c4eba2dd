#include "store/grpc/slices.h"

#include "base/crc32c.h"
#include "base/units.h"

GArray *slice_iov(const struct iovec *iov, size_t count, size_t start, size_t length)
{
    GArray *slice = g_array_new(FALSE, FALSE, sizeof(struct iovec));

    for (size_t i = 0; i < count && length > 0; i++) {
        size_t skip = MIN(start, iov[i].iov_len);
        struct iovec part = {(char *)iov[i].iov_base + skip, MIN(iov[i].iov_len - skip, length)};

        if (part.iov_len > 0)
            g_array_append_val(slice, part);
        start -= skip;
        length -= part.iov_len;
    }
    return slice;
}

GArray *slice_chunks(const struct chunk *chunks, size_t count, uint64_t start, uint64_t length)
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

void slice_copy(const struct iovec *to, size_t to_count, size_t start, const struct iovec *from,
                size_t from_count)
{
    for (size_t i = 0; i < from_count; start += from[i++].iov_len) {
        g_autoptr(GArray) parts = slice_iov(to, to_count, start, from[i].iov_len);
        const char *next = from[i].iov_base;

        for (unsigned j = 0; j < parts->len; j++) {
            struct iovec part = g_array_index(parts, struct iovec, j);

            memcpy(part.iov_base, next, part.iov_len);
            next += part.iov_len;
        }
    }
}

static int extend_by_reading(const struct chunk *chunk, uint32_t *crc32c)
{
    char buffer[64 * KIB];

    for (uint64_t done = 0; done < chunk->length; done += sizeof buffer) {
        size_t length = MIN(chunk->length - done, sizeof buffer);
        int result = chunk_read(chunk, done, buffer, length);

        if (result < 0)
            return result;
        *crc32c = crc32c_extend(*crc32c, buffer, length);
    }
    return 0;
}

int chunks_crc32c(const struct chunk *chunks, size_t count, uint32_t *crc32c)
{
    int result = 0;

    *crc32c = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        if (chunks[i].data)
            *crc32c = crc32c_extend(*crc32c, chunks[i].data, chunks[i].length);
        else
            result = extend_by_reading(&chunks[i], crc32c);
    }
    return result;
}
