#include "base/crc32c.h"
#include "read/checksum.h"
#include "suite.h"

#define SIZE 4000

static char data[SIZE];
static struct checksum *checksum;

static void setup(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t i = 0; i < SIZE; i++)
        data[i] = (char)g_rand_int(random);
    checksum = checksum_new();
}

static void teardown(void)
{
    checksum_free(checksum);
}

/* Returns whether the file is now complete, in which case its checksum must be right. */
static bool add(size_t start, size_t end)
{
    size_t middle = (start + end + 1) / 2;
    struct iovec iov[] = {{data + start, middle - start}, {data + middle, end - middle}};
    uint32_t crc;

    checksum_add(checksum, start, iov, middle < end ? 2 : 1);
    if (!checksum_result(checksum, SIZE, &crc))
        return false;
    ck_assert_uint_eq(crc, crc32c_extend(0, data, SIZE));
    return true;
}

START_TEST(overlapping_reads_in_any_order_complete_with_the_last_byte)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    bool seen[SIZE] = {0};

    for (size_t unseen = SIZE; unseen > 0;) {
        int from = g_rand_int_range(random, -63, SIZE);
        int to = from + g_rand_int_range(random, 64, 300);
        size_t start = MAX(from, 0);
        size_t end = MIN(to, SIZE);

        for (size_t i = start; i < end; i++) {
            unseen -= !seen[i];
            seen[i] = true;
        }
        ck_assert_int_eq(add(start, end), unseen == 0);
    }
}
END_TEST

START_TEST(a_scan_after_too_many_scattered_reads_is_still_checked)
{
    for (size_t i = 1; i <= 2 * CHECKSUM_MAX_RUNS; i++)
        ck_assert(!add(i * 20, i * 20 + 10));
    for (size_t i = 0; i < SIZE; i++)
        ck_assert_int_eq(add(i, i + 1), i == SIZE - 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("checksum");
    TCase *tcase = tcase_create("runs");

    tcase_add_checked_fixture(tcase, setup, teardown);
    tcase_add_loop_test(tcase, overlapping_reads_in_any_order_complete_with_the_last_byte, 0, 10);
    tcase_add_test(tcase, a_scan_after_too_many_scattered_reads_is_still_checked);
    suite_add_tcase(suite, tcase);
    return suite;
}
