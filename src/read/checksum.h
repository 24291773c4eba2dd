/* Works out a file's CRC32C from reads that come in any order, and may overlap. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/uio.h>

#include "read/extent.h"

/* With more separate runs of bytes than this, the shortest is forgotten. */
#define CHECKSUM_MAX_RUNS 64

struct checksum;

struct checksum *checksum_new(void);
void checksum_free(struct checksum *checksum);

/* Carry the work over from one checksum to a new one. */
GBytes *checksum_save(const struct checksum *checksum);
void checksum_restore(struct checksum *checksum, GBytes *saved);

/* `iov` holds the bytes at `offset`. Those that were added before are passed over. */
void checksum_add(struct checksum *checksum, uint64_t offset, const struct iovec *iov,
                  size_t count);

/* True, with their `crc`, once the bytes added are exactly the first `size`. */
bool checksum_result(const struct checksum *checksum, uint64_t size, uint32_t *crc);
