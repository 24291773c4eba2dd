#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "read/cache/space.h"
#include "scratch.h"
#include "suite.h"

#define OBJECT_SIZE (64 * KIB)

static char bytes[OBJECT_SIZE];
static struct iovec all = {bytes, sizeof bytes};
static const struct stretch whole = {.length = sizeof bytes, .iov = &all, .count = 1};

static struct cache_key key_number(int number)
{
    return cache_key_of("", "bucket", "name", version_from_number(number), OBJECT_SIZE);
}

static void store(struct space *space, int number)
{
    struct cache_key key = key_number(number);

    memset(bytes, number, sizeof bytes);
    ck_assert_int_eq(space_store(space, &key, &whole), 0);
}

static size_t cached_bytes(int number)
{
    g_auto(descriptor) root = cache_directory_open("cache");
    struct cache_key key = key_number(number);
    size_t length = segment_read(root, &key, &whole);

    ck_assert(length == 0 || bytes[length - 1] == (char)number);
    return length;
}

static char *path_of(int number)
{
    struct cache_key key = key_number(number);
    struct segment_name name = segment_name_of(&key, 0);

    return g_build_filename("cache", name.path, NULL);
}

static int64_t counted;

static int count_file(const char *path, const struct stat *file, int type)
{
    if (type == FTW_F && !g_str_has_suffix(path, "usage"))
        counted += file->st_blocks * S_BLKSIZE;
    return 0;
}

static int64_t disk_used(void)
{
    counted = 0;
    ck_assert_int_eq(ftw("cache", count_file, 4), 0);
    return counted;
}

START_TEST(the_sample_of_version_1_is_read)
{
    const char text[] = "the end of the sample\n";
    uint64_t offset = SEGMENT_SIZE + CACHE_BLOCK;
    struct cache_key key =
        cache_key_of("", "sample-bucket", "dir/sample.txt", version_from_number(1700000000000000),
                     offset + strlen(text));
    g_auto(descriptor) root = open("tests/released/disk-cache/" CACHE_DIRECTORY, O_RDONLY);
    struct iovec last = {bytes, strlen(text)};
    struct iovec absent = {bytes, CACHE_BLOCK};

    ck_assert_uint_eq(segment_read(root, &key, &(struct stretch){offset, strlen(text), &last, 1}),
                      strlen(text));
    ck_assert_mem_eq(bytes, text, strlen(text));
    ck_assert_uint_eq(
        segment_read(root, &key, &(struct stretch){SEGMENT_SIZE, CACHE_BLOCK, &absent, 1}), 0);
}
END_TEST

START_TEST(every_field_changes_the_key)
{
    struct cache_key keys[] = {
        cache_key_of("e", "b", "n", version_from_number(1), 11),
        cache_key_of("", "b", "n", version_from_number(1), 11),
        cache_key_of("e", "c", "n", version_from_number(1), 11),
        cache_key_of("e", "b", "m", version_from_number(1), 11),
        cache_key_of("e", "b", "n", version_from_number(2), 11),
        cache_key_of("e", "b", "n", version_from_number(1), 12),
        cache_key_of("e", "bn", "", version_from_number(1), 11),
        cache_key_of("e", "b", "n", version_from_number(11), 1),
    };

    for (size_t i = 1; i < G_N_ELEMENTS(keys); i++)
        ck_assert_mem_ne(&keys[0], &keys[i], sizeof keys[0]);
}
END_TEST

START_TEST(a_block_is_bound_to_its_key_and_offset)
{
    struct space *space = space_new("cache", SPACE_UNLIMITED);
    g_autofree char *first = path_of(1);
    g_autofree char *second = path_of(2);
    uint32_t sum;

    store(space, 1);
    store(space, 2);

    g_auto(descriptor) fd = open(first, O_RDWR);

    /* All its blocks have the same bytes. */
    ck_assert_int_eq(pread(fd, &sum, sizeof sum, 0), sizeof sum);
    ck_assert_int_eq(pwrite(fd, &sum, sizeof sum, 3 * sizeof sum), sizeof sum);
    ck_assert_uint_eq(cached_bytes(1), 3 * CACHE_BLOCK);
    ck_assert_int_eq(rename(first, second), 0);
    ck_assert_uint_eq(cached_bytes(2), 0);
    space_free(space);
}
END_TEST

START_TEST(the_least_recently_used_goes_first)
{
    struct space *space = space_new("cache", 5 * OBJECT_SIZE);

    for (int number = 1; number <= 4; number++)
        store(space, number);
    cached_bytes(1);
    store(space, 5);
    cached_bytes(3);
    store(space, 6);
    for (int number = 1; number <= 6; number++)
        ck_assert_uint_eq(cached_bytes(number), number == 2 || number == 4 ? 0 : OBJECT_SIZE);
    space_free(space);
}
END_TEST

START_TEST(the_cap_holds_for_two_writers_whatever_is_deleted_or_damaged)
{
    struct space *spaces[] = {space_new("cache", MIB), space_new("cache", MIB)};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int step = 0; step < 200; step++) {
        int number = g_rand_int_range(random, 0, 40);
        g_autofree char *path = path_of(g_rand_int_range(random, 0, 40));

        store(spaces[g_rand_boolean(random)], number);
        ck_assert_uint_eq(cached_bytes(number), OBJECT_SIZE);
        ck_assert_int_le(disk_used(), MIB);
        if (step % 7 == 0)
            unlink(path);
        if (step % 50 == 25)
            scratch_write("cache/usage", "torn");
    }
    ck_assert_int_gt(disk_used(), MIB / 2);
    space_free(spaces[0]);
    space_free(spaces[1]);
}
END_TEST

START_TEST(a_lower_cap_trims_what_is_there)
{
    struct space *before = space_new("cache", SPACE_UNLIMITED);
    struct space *after = space_new("cache", 3 * OBJECT_SIZE);

    for (int number = 1; number <= 10; number++)
        store(before, number);
    ck_assert_int_eq(space_trim(after), 0);
    ck_assert_int_le(disk_used(), 3 * OBJECT_SIZE);
    ck_assert_uint_eq(cached_bytes(10), OBJECT_SIZE);
    space_free(before);
    space_free(after);
}
END_TEST

START_TEST(a_lock_that_is_kept_costs_only_the_write)
{
    struct space *space = space_new("cache", MIB);
    struct cache_key key = key_number(1);
    g_auto(descriptor) other = cache_directory_make("cache");

    ck_assert_int_eq(flock(other, LOCK_EX), 0);
    ck_assert_int_eq(space_store(space, &key, &whole), -EBUSY);
    ck_assert_int_eq(flock(other, LOCK_UN), 0);
    store(space, 1);
    space_free(space);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cache");
    TCase *format = tcase_create("format");
    TCase *disk = tcase_create("disk");

    tcase_add_test(format, the_sample_of_version_1_is_read);
    tcase_add_test(format, every_field_changes_the_key);
    suite_add_tcase(suite, format);
    tcase_add_checked_fixture(disk, scratch_enter, scratch_leave);
    tcase_set_timeout(disk, 30);
    tcase_add_test(disk, a_block_is_bound_to_its_key_and_offset);
    tcase_add_test(disk, the_least_recently_used_goes_first);
    tcase_add_test(disk, the_cap_holds_for_two_writers_whatever_is_deleted_or_damaged);
    tcase_add_test(disk, a_lower_cap_trims_what_is_there);
    tcase_add_test(disk, a_lock_that_is_kept_costs_only_the_write);
    suite_add_tcase(suite, disk);
    return suite;
}
