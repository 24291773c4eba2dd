/* CRC32C, the checksum that Cloud Storage keeps for every object. That of no bytes is 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* The checksum of the bytes that gave `crc`, followed by `data`. */
uint32_t crc32c_extend(uint32_t crc, const void *data, size_t length);
uint32_t crc32c_extend_iov(uint32_t crc, const struct iovec *iov, size_t count);

/* The checksum of two runs of bytes joined, from their own checksums. */
uint32_t crc32c_combine(uint32_t first, uint32_t second, uint64_t second_length);
