#include "base/iov.h"

size_t iov_length(const struct iovec *iov, size_t count)
{
    size_t length = 0;

    for (size_t i = 0; i < count; i++)
        length += iov[i].iov_len;
    return length;
}

GArray *iov_slice(const struct iovec *iov, size_t count, size_t start, size_t length)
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

void iov_copy(const struct iovec *to, size_t to_count, size_t start, const struct iovec *from,
              size_t from_count)
{
    for (size_t i = 0; i < from_count; start += from[i++].iov_len) {
        g_autoptr(GArray) parts = iov_slice(to, to_count, start, from[i].iov_len);
        const char *next = from[i].iov_base;

        for (unsigned j = 0; j < parts->len; j++) {
            struct iovec part = g_array_index(parts, struct iovec, j);

            memcpy(part.iov_base, next, part.iov_len);
            next += part.iov_len;
        }
    }
}
