/* The input damages a sound segment of the disk cache, which must then give right bytes or none.
 *
 * Its first byte chooses the table or the data, never both, or a fuzzer would learn to forge a
 * checksum. Then come the first block to read, two bytes for how much to cut off the file, and
 * three for each byte to overwrite. */
#include <fcntl.h>

#include "fuzz.h"
#include "read/cache/segment.h"

#define BLOCKS 5
#define OBJECT_SIZE (BLOCKS * CACHE_BLOCK - 100)
#define HEAD 4

static unsigned pair_at(const uint8_t *data)
{
    return data[0] << 8 | data[1];
}

static void damage(int fd, const uint8_t *data, size_t size)
{
    bool in_table = data[0] % 2;
    size_t room = in_table ? (BLOCKS + 1) * sizeof(uint32_t) : OBJECT_SIZE;
    size_t file_size = SEGMENT_TABLE_SIZE + OBJECT_SIZE;

    for (size_t at = HEAD; at + 3 <= size; at += 3) {
        off_t place = (in_table ? 0 : SEGMENT_TABLE_SIZE) + pair_at(data + at) % room;

        g_assert_cmpint(pwrite(fd, data + at + 2, 1, place), ==, 1);
    }
    g_assert_cmpint(ftruncate(fd, file_size - pair_at(data + 2) % (file_size + 1)), ==, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t content[OBJECT_SIZE];

    if (size < HEAD)
        return 0;
    if (content[1] == 0)
        for (size_t i = 0; i < OBJECT_SIZE; i++)
            content[i] = i % 251;

    struct cache_key key =
        cache_key_of("endpoint", "bucket", "name", version_from_number(1), OBJECT_SIZE);
    g_auto(descriptor) root = open(fuzz_directory(), O_RDONLY | O_DIRECTORY);
    struct stretch whole = {0, OBJECT_SIZE, &(struct iovec){content, OBJECT_SIZE}, 1};
    size_t start = data[1] % BLOCKS * CACHE_BLOCK;
    size_t length = OBJECT_SIZE - start;
    g_autofree uint8_t *found = g_malloc0(length);
    struct stretch wanted = {start, length, &(struct iovec){found, length}, 1};

    g_assert_cmpint(segment_write(root, &key, &whole), ==, 0);
    g_assert_cmpuint(segment_read(root, &key, &wanted), ==, length);

    g_auto(descriptor) fd = openat(root, segment_name_of(&key, 0).path, O_WRONLY);

    damage(fd, data, size);
    memset(found, 0, length);

    size_t sound = segment_read(root, &key, &wanted);

    g_assert_cmpuint(sound, <=, length);
    g_assert_cmpmem(found, sound, content + start, sound);
    return 0;
}
