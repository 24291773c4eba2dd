/* Checks the ranges of one object against its CRC32C, as they come: in any order, of any length,
 * and overlapping. It does no I/O, and is for the main loop only.
 *
 * The verdict comes with the last byte that had not been seen. Bytes that come again are compared
 * with their first copy, once all of the cell around them has come again: 128 KiB, or about a
 * 256th of a large object. So a second pass is checked as well as the first.
 *
 * Memory goes by runs of adjacent bytes. A tally may always keep TALLY_OWN_RUNS, and those
 * that need more share TALLY_SHARED_RUNS. Beyond that, the one that was used least recently
 * forgets its shortest runs, whose bytes count as unseen again. Right bytes never fail. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include "read/extent.h"

#define TALLY_OWN_RUNS 64
#define TALLY_SHARED_RUNS 32768

enum verdict {
    VERDICT_OPEN,  /* some bytes are unseen */
    VERDICT_RIGHT, /* so far: a byte may yet come again, and differ */
    VERDICT_WRONG, /* for good; which of the bytes were wrong is not known */
};

/* Counted. */
struct tally;

/* For `size` bytes, at least one, that should have `crc32c`. */
struct tally *tally_new(uint64_t size, uint32_t crc32c);
struct tally *tally_ref(struct tally *tally);
void tally_unref(struct tally *tally);

/* `iov` holds the bytes at `offset`, all within the size. Returns the verdict after them. */
enum verdict tally_add(struct tally *tally, uint64_t offset, const struct iovec *iov, size_t count);

/* The same for bytes whose own checksum may be known. `crc32c` may be NULL. */
enum verdict tally_add_summed(struct tally *tally, uint64_t offset, struct iovec bytes,
                              const uint32_t *crc32c);

enum verdict tally_verdict(const struct tally *tally);

/* How many different bytes have been seen. */
uint64_t tally_seen(const struct tally *tally);

/* The first stretch of unseen bytes at or after `offset`. Empty, and at the end, if none is. */
struct extent tally_next_unseen(const struct tally *tally, uint64_t offset);
