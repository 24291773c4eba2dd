#include "base/chunk.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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
