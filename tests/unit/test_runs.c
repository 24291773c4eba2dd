#include "suite.h"
#include "write/runs.h"

static void add(struct runs *runs, uint64_t start, uint64_t length)
{
    runs_add(runs, (struct extent){start, start + length});
}

static void expect_part(struct runs *runs, uint64_t start, uint64_t length)
{
    struct extent taken;

    ck_assert(runs_take(runs, length, &taken));
    ck_assert_uint_eq(taken.start, start);
    ck_assert_uint_eq(taken.end, start + length);
}

START_TEST(reordered_writes_make_one_run_once_the_gap_is_filled)
{
    struct runs runs = {0};

    add(&runs, 0, 10);
    add(&runs, 20, 15);
    ck_assert(!runs_reach(&runs, 16));
    add(&runs, 10, 10);
    expect_part(&runs, 0, 16);
    expect_part(&runs, 16, 16);
    ck_assert_uint_eq(runs_ending_at(&runs, 35).start, 32);
    runs_clear(&runs);
}
END_TEST

START_TEST(scattered_writes_do_not_push_out_a_run_that_goes_on)
{
    struct runs runs = {0};

    for (uint64_t i = 0; i < 100; i++) {
        add(&runs, i, 1);
        add(&runs, 1000 + 2 * i, 1);
    }
    expect_part(&runs, 0, 100);
    runs_clear(&runs);
}
END_TEST

START_TEST(no_run_reaches_past_a_truncation)
{
    struct runs runs = {0};

    add(&runs, 0, 50);
    add(&runs, 100, 50);
    runs_truncate(&runs, 30);
    expect_part(&runs, 0, 30);
    ck_assert(!runs_reach(&runs, 1));
    runs_clear(&runs);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("runs");
    TCase *tcase = tcase_create("writes");

    tcase_add_test(tcase, reordered_writes_make_one_run_once_the_gap_is_filled);
    tcase_add_test(tcase, scattered_writes_do_not_push_out_a_run_that_goes_on);
    tcase_add_test(tcase, no_run_reaches_past_a_truncation);
    suite_add_tcase(suite, tcase);
    return suite;
}
