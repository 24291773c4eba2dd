/* Parts of scattered bytes. Pure. Each part must lie within the whole. */
#pragma once

#include <glib.h>
#include <sys/uio.h>

#include "base/chunk.h"

/* An array of struct iovec. */
GArray *slice_iov(const struct iovec *iov, size_t count, size_t start, size_t length);
/* An array of struct chunk. */
GArray *slice_chunks(const struct chunk *chunks, size_t count, uint64_t start, uint64_t length);

/* Copies all of `from` into `to`, beginning at `start` there. */
void slice_copy(const struct iovec *to, size_t to_count, size_t start, const struct iovec *from,
                size_t from_count);

/* The checksum of the chunks. May block on the disk. Returns 0 or a negative errno. */
int chunks_crc32c(const struct chunk *chunks, size_t count, uint32_t *crc32c);
