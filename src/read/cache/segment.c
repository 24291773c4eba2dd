#include "read/cache/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/crc32c.h"
#include "base/iov.h"

#define SEGMENT_BLOCKS (SEGMENT_SIZE / CACHE_BLOCK)
#define ABSENT 0
#define DIRECT_FROM MIB

struct cache_key cache_key_of(const char *endpoint, const char *bucket, const char *name,
                              struct version version, uint64_t size)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *numbers =
        g_strdup_printf("%" PRId64 " %" PRIu64, version_to_number(version), size);
    const char *fields[] = {endpoint, bucket, name, numbers};
    struct cache_key key;
    size_t length = sizeof key.digest;

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        g_checksum_update(hash, (const guchar *)fields[i], (gssize)strlen(fields[i]) + 1);
    g_checksum_get_digest(hash, key.digest, &length);
    return key;
}

struct stretch stretch_slice(const struct stretch *stretch, size_t skip, size_t length)
{
    size_t taken = MIN(length, stretch->length - skip);
    GArray *parts = iov_slice(stretch->iov, stretch->count, skip, taken);
    struct stretch slice = {.offset = stretch->offset + skip, .length = taken};

    slice.iov = g_array_steal(parts, &slice.count);
    g_array_unref(parts);
    return slice;
}

struct stretch stretch_in_segment(const struct stretch *stretch, size_t skip)
{
    return stretch_slice(stretch, skip, SEGMENT_SIZE - (stretch->offset + skip) % SEGMENT_SIZE);
}

void stretch_clear(struct stretch *stretch)
{
    g_free(stretch->iov);
}

struct segment_name segment_name_of(const struct cache_key *key, uint64_t offset)
{
    uint64_t index = offset / SEGMENT_SIZE;
    struct segment_name name = {.shard = (key->digest[0] + index) % CACHE_SHARDS};
    char hex[2 * sizeof key->digest + 1] = "";

    for (size_t i = 0; i < 2 * sizeof key->digest; i++)
        hex[i] = "0123456789abcdef"[(key->digest[i / 2] >> (i % 2 ? 0 : 4)) & 0xf];
    g_snprintf(name.path, sizeof name.path, "%02x/%s-%" PRIu64, name.shard, hex, index);
    return name;
}

static off_t table_position(const struct stretch *stretch)
{
    return (off_t)(stretch->offset % SEGMENT_SIZE / CACHE_BLOCK * sizeof(uint32_t));
}

static off_t data_position(const struct stretch *stretch)
{
    return (off_t)(SEGMENT_TABLE_SIZE + stretch->offset % SEGMENT_SIZE);
}

/* Fills `sums` as the table holds them, and returns how many there are. */
static size_t sum_blocks(const struct cache_key *key, const struct stretch *stretch, uint32_t *sums)
{
    uint32_t of_key = crc32c_extend(0, key->digest, sizeof key->digest);
    size_t count = 0;

    for (const struct iovec *iov = stretch->iov; iov < stretch->iov + stretch->count; iov++) {
        for (size_t at = 0; at < iov->iov_len; at += CACHE_BLOCK) {
            uint64_t offset = GUINT64_TO_LE(stretch->offset + count * CACHE_BLOCK);
            uint32_t sum = crc32c_extend(of_key, &offset, sizeof offset);

            sum =
                crc32c_extend(sum, (char *)iov->iov_base + at, MIN(CACHE_BLOCK, iov->iov_len - at));
            sums[count++] = GUINT32_TO_LE(sum == ABSENT ? 1 : sum);
        }
    }
    return count;
}

/* The kernel's own stamps are too coarse to put quick reads in order. */
static void mark_used(int fd)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};

    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(fd, times);
}

/* Reads the checksums of `stretch`, and returns how many bytes lead up to the first absent one. */
static size_t read_table(int fd, const struct stretch *stretch, uint32_t *sums)
{
    size_t wanted = (stretch->length + CACHE_BLOCK - 1) / CACHE_BLOCK;
    ssize_t got = pread(fd, sums, wanted * sizeof *sums, table_position(stretch));
    size_t count = 0;

    while (got > 0 && count < got / sizeof *sums && sums[count] != ABSENT)
        count++;
    return MIN(count * CACHE_BLOCK, stretch->length);
}

size_t segment_read(int root, const struct cache_key *key, const struct stretch *stretch)
{
    struct segment_name name = segment_name_of(key, stretch->offset);
    g_auto(descriptor) fd = openat(root, name.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    uint32_t stored[SEGMENT_BLOCKS] = {0};
    uint32_t found[SEGMENT_BLOCKS];
    size_t length = fd < 0 ? 0 : read_table(fd, stretch, stored);
    size_t sound = 0;

    if (length == 0)
        return 0;

    __attribute__((cleanup(stretch_clear))) struct stretch present =
        stretch_slice(stretch, 0, length);

    if (preadv(fd, present.iov, (int)present.count, data_position(stretch)) != (ssize_t)length)
        return 0;
    for (size_t count = sum_blocks(key, &present, found); sound < count; sound++)
        if (found[sound] != stored[sound])
            break;
    mark_used(fd);
    return MIN(sound * CACHE_BLOCK, length);
}

static int create(int root, const struct segment_name *name)
{
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(root, name->path, flags, S_IRUSR | S_IWUSR);

    if (fd >= 0 || errno != ENOENT)
        return fd;

    g_autofree char *shard = g_path_get_dirname(name->path);

    return mkdirat(root, shard, S_IRWXU) < 0 ? -1
                                             : openat(root, name->path, flags, S_IRUSR | S_IWUSR);
}

static int check_written(ssize_t written, size_t wanted)
{
    if (written < 0)
        return -errno;
    return (size_t)written == wanted ? 0 : -ENOSPC;
}

/* Copying into the page cache would take the processor from the reader, whose mount has these bytes
 * cached already. A filesystem that refuses direct I/O gets an ordinary write. */
static ssize_t write_blocks(int fd, const struct stretch *stretch)
{
    ssize_t written = -1;

    if (stretch->length >= DIRECT_FROM && stretch->length % CACHE_BLOCK == 0 &&
        fcntl(fd, F_SETFL, O_DIRECT) == 0) {
        written = pwritev(fd, stretch->iov, (int)stretch->count, data_position(stretch));
        fcntl(fd, F_SETFL, 0);
    }
    return written >= 0 ? written
                        : pwritev(fd, stretch->iov, (int)stretch->count, data_position(stretch));
}

int segment_write(int root, const struct cache_key *key, const struct stretch *stretch)
{
    struct segment_name name = segment_name_of(key, stretch->offset);
    g_auto(descriptor) fd = create(root, &name);
    uint32_t sums[SEGMENT_BLOCKS];

    if (fd < 0)
        return -errno;

    size_t size = sum_blocks(key, stretch, sums) * sizeof *sums;
    int result = check_written(write_blocks(fd, stretch), stretch->length);

    if (result == 0)
        result = check_written(pwrite(fd, sums, size, table_position(stretch)), size);
    mark_used(fd);
    return result;
}

size_t segment_count(int root, const struct cache_key *key, uint64_t offset, uint64_t size,
                     bool *pinned)
{
    struct segment_name name = segment_name_of(key, offset);
    g_auto(descriptor) fd = openat(root, name.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    uint32_t sums[SEGMENT_BLOCKS] = {0};
    size_t length = MIN(size - offset, SEGMENT_SIZE);
    size_t count = 0;
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0 || read(fd, sums, sizeof sums) < 0)
        return 0;
    *pinned = file.st_mode & SEGMENT_PINNED;
    for (size_t at = 0; at < length; at += CACHE_BLOCK)
        count += sums[at / CACHE_BLOCK] == ABSENT ? 0 : MIN(CACHE_BLOCK, length - at);
    return count;
}

void segment_pin(int root, const struct cache_key *key, uint64_t offset, bool pinned)
{
    struct segment_name name = segment_name_of(key, offset);
    g_auto(descriptor) fd = openat(root, name.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    if (fd >= 0)
        fchmod(fd, S_IRUSR | S_IWUSR | (pinned ? SEGMENT_PINNED : 0));
}

/* A CRC is linear, so another key changes the sums of all blocks of one length alike. */
static void resum(uint32_t *sums, uint32_t change_of_key, size_t length)
{
    uint32_t of_whole = crc32c_combine(change_of_key, 0, sizeof(uint64_t) + CACHE_BLOCK);
    uint32_t of_last = crc32c_combine(change_of_key, 0, sizeof(uint64_t) + length % CACHE_BLOCK);

    for (size_t i = 0; i < SEGMENT_BLOCKS; i++)
        if (sums[i] != ABSENT)
            sums[i] ^= GUINT32_TO_LE(i < length / CACHE_BLOCK ? of_whole : of_last);
}

int segment_rekey(int root, const struct cache_key *from, const struct cache_key *to,
                  uint64_t offset, uint64_t size)
{
    struct segment_name old = segment_name_of(from, offset);
    struct segment_name new = segment_name_of(to, offset);
    g_autofree char *shard = g_path_get_dirname(new.path);
    g_auto(descriptor) fd = openat(root, old.path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    uint32_t sums[SEGMENT_BLOCKS] = {0};

    if (fd < 0 || read(fd, sums, sizeof sums) < 0)
        return -errno;
    resum(sums, crc32c_extend(0, from, sizeof *from) ^ crc32c_extend(0, to, sizeof *to),
          MIN(size - offset, SEGMENT_SIZE));
    mkdirat(root, shard, S_IRWXU);
    return check_written(pwrite(fd, sums, sizeof sums, 0), sizeof sums)
               ?: renameat(root, old.path, root, new.path) < 0 ? -errno
                                                               : 0;
}
