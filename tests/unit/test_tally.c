#include "base/crc32c.h"
#include "base/units.h"
#include "read/tally.h"
#include "suite.h"

#define SIZE 4000

static char data[SIZE];
static struct tally *tally;

static void setup(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t i = 0; i < SIZE; i++)
        data[i] = (char)g_rand_int(random);
    tally = tally_new(SIZE, crc32c_extend(0, data, SIZE));
}

static void teardown(void)
{
    tally_unref(tally);
}

/* Returns whether the file is now complete, in which case its checksum must be right. */
static bool add(size_t start, size_t end)
{
    size_t middle = (start + end + 1) / 2;
    struct iovec iov[] = {{data + start, middle - start}, {data + middle, end - middle}};
    enum verdict verdict = tally_add(tally, start, iov, middle < end ? 2 : 1);

    ck_assert_int_ne(verdict, VERDICT_WRONG);
    return verdict == VERDICT_RIGHT;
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

static char large[MIB];

static struct tally *large_tally(void)
{
    for (size_t i = 0; i < MIB; i++)
        large[i] = data[i % SIZE];
    return tally_new(MIB, crc32c_extend(0, large, MIB));
}

/* Every piece once, in an order that a step of 1 keeps and any other odd one scatters. */
static enum verdict pass(struct tally *sum, size_t piece, size_t step, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t offset = i * step * piece % MIB;

        tally_add(sum, offset, &(struct iovec){large + offset, piece}, 1);
    }
    return tally_verdict(sum);
}

START_TEST(a_flipped_bit_is_found_in_whichever_pass_has_it)
{
    struct tally *sum = large_tally();

    for (int i = 0; i < _i; i++)
        ck_assert_int_eq(pass(sum, 256, 77, MIB / 256), VERDICT_RIGHT);
    large[300 * KIB] ^= 1;
    ck_assert_int_eq(pass(sum, 128, 1001, MIB / 128), VERDICT_WRONG);
    tally_unref(sum);
}
END_TEST

START_TEST(a_scan_is_checked_where_earlier_reads_have_been)
{
    struct tally *sum = large_tally();

    pass(sum, 4 * KIB, 1, 5);
    pass(sum, 2 * KIB, 1, 1);
    large[_i * 10 * KIB] ^= 1;
    ck_assert_int_eq(pass(sum, 4 * KIB, 1, 256), VERDICT_WRONG);
    tally_unref(sum);
}
END_TEST

START_TEST(the_least_recent_forgets_its_runs_and_still_checks_a_scan)
{
    struct tally *idle = large_tally();
    struct tally *busy = large_tally();

    pass(idle, 8, 2, TALLY_SHARED_RUNS);
    ck_assert_uint_eq(tally_seen(idle), 8 * (uint64_t)TALLY_SHARED_RUNS);
    ck_assert_uint_eq(tally_next_unseen(idle, 16).start, 24);
    ck_assert_uint_eq(tally_next_unseen(idle, 16).end, 32);
    ck_assert_int_eq(pass(busy, 256, 77, MIB / 256), VERDICT_RIGHT);
    ck_assert_uint_le(tally_seen(idle), 8 * (uint64_t)TALLY_OWN_RUNS);
    ck_assert_int_eq(pass(idle, 4 * KIB, 1, 256), VERDICT_RIGHT);
    tally_unref(idle);
    tally_unref(busy);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tally");
    TCase *tcase = tcase_create("runs");

    tcase_add_checked_fixture(tcase, setup, teardown);
    tcase_add_loop_test(tcase, overlapping_reads_in_any_order_complete_with_the_last_byte, 0, 10);
    tcase_add_loop_test(tcase, a_flipped_bit_is_found_in_whichever_pass_has_it, 0, 4);
    tcase_add_loop_test(tcase, a_scan_is_checked_where_earlier_reads_have_been, 0, 3);
    tcase_add_test(tcase, the_least_recent_forgets_its_runs_and_still_checks_a_scan);
    suite_add_tcase(suite, tcase);
    return suite;
}
