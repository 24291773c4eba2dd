/* A segment is one file of the cache: a table of checksums, then up to SEGMENT_SIZE bytes of an
 * object, with holes where blocks are missing. Its readers need no lock, since they trust nothing
 * but the checksums. Calls that take the directory `root` block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/units.h"
#include "read/cache/directory.h"
#include "store/version.h"

#define CACHE_BLOCK (4 * KIB)
#define SEGMENT_SIZE (4 * MIB)
#define SEGMENT_TABLE_SIZE (SEGMENT_SIZE / CACHE_BLOCK * sizeof(uint32_t))

struct cache_key {
    uint8_t digest[32];
};

/* `name` is the full one, in the bucket. */
struct cache_key cache_key_of(const char *endpoint, const char *bucket, const char *name,
                              struct version version, uint64_t size);

/* Bytes of an object and their place in memory. `offset` and every length are multiples of
 * CACHE_BLOCK, but for a last length that reaches the object's end. */
struct stretch {
    uint64_t offset;
    size_t length;
    struct iovec *iov;
    size_t count;
};

/* A copy of up to `length` bytes of `stretch`, after the first `skip`. */
struct stretch stretch_slice(const struct stretch *stretch, size_t skip, size_t length);
/* The same, up to the end of the segment in which they start. */
struct stretch stretch_in_segment(const struct stretch *stretch, size_t skip);
void stretch_clear(struct stretch *stretch);

struct segment_name {
    unsigned shard;
    char path[96]; /* from the cache's directory */
};

struct segment_name segment_name_of(const struct cache_key *key, uint64_t offset);

/* Fills as much of the front of `stretch` as is cached and sound, and returns its length. The rest
 * may be overwritten. `stretch` lies in one segment, which counts as used now. */
size_t segment_read(int root, const struct cache_key *key, const struct stretch *stretch);

/* Returns 0 or a negative errno. Either way the file may have grown. */
int segment_write(int root, const struct cache_key *key, const struct stretch *stretch);

/* Whether eviction passes over a segment is the execute bit of its owner. */
#define SEGMENT_PINNED S_IXUSR

/* The rest are for the segment at `offset` of an object of `size` bytes. */

/* How many of its bytes have checksums, which are not tested. */
size_t segment_count(int root, const struct cache_key *key, uint64_t offset, uint64_t size,
                     bool *pinned);
void segment_pin(int root, const struct cache_key *key, uint64_t offset, bool pinned);
/* Gives it to the key `to`, without reading its blocks. Returns 0 or a negative errno. */
int segment_rekey(int root, const struct cache_key *from, const struct cache_key *to,
                  uint64_t offset, uint64_t size);
