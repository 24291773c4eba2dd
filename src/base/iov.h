/* Bytes that are scattered in memory. Each part asked for must lie within the whole. */
#pragma once

#include <glib.h>
#include <sys/uio.h>

size_t iov_length(const struct iovec *iov, size_t count);

/* An array of struct iovec. */
GArray *iov_slice(const struct iovec *iov, size_t count, size_t start, size_t length);

/* Copies all of `from` into `to`, beginning at `start` there. */
void iov_copy(const struct iovec *to, size_t to_count, size_t start, const struct iovec *from,
              size_t from_count);
