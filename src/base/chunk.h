/* A run of bytes to send: in memory, in a file, or zeros. */
#pragma once

#include <glib.h>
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

/* As crc32c_extend. Blocks and fails as chunk_read does. */
int chunk_extend_crc32c(const struct chunk *chunk, uint32_t *crc32c);

uint64_t chunks_length(const struct chunk *chunks, size_t count);

/* An array of struct chunk, for a part that lies within the whole. */
GArray *chunks_slice(const struct chunk *chunks, size_t count, uint64_t start, uint64_t length);

/* Their checksum, as chunk_extend_crc32c gives it. */
int chunks_crc32c(const struct chunk *chunks, size_t count, uint32_t *crc32c);
