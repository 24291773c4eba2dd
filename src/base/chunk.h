/* A run of bytes to send: in memory, in a file, or zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct chunk {
    const void *data; /* NULL if the bytes are in `fd`, or are zeros */
    int fd;           /* -1 unless they are in a file */
    uint64_t offset;  /* in `fd` */
    uint64_t length;
};

/* Copies `length` bytes from `start` within the chunk. May block on the disk. Returns 0 or a
 * negative errno, which is -EIO if the file is too short. */
int chunk_read(const struct chunk *chunk, uint64_t start, void *buffer, size_t length);
