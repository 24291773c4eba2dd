#include "store/call/rate.h"
#include "suite.h"

START_TEST(no_limit_means_no_wait)
{
    struct rate rate = {0};

    ck_assert_int_eq(rate_take(&rate, 1e18, SECOND), 0);
}
END_TEST

START_TEST(a_second_is_free_and_the_rest_wait_in_order)
{
    struct rate rate = {.per_second = 10};

    for (int i = 0; i < 10; i++)
        ck_assert_int_eq(rate_take(&rate, 1, MINUTE), 0);
    ck_assert_int_eq(rate_take(&rate, 1, MINUTE), 100 * MILLISECOND);
    ck_assert_int_eq(rate_take(&rate, 50, MINUTE), 5100 * MILLISECOND);
    rate_give_back(&rate, 50);
    ck_assert_int_eq(rate_take(&rate, 1, MINUTE), 200 * MILLISECOND);
    ck_assert_int_eq(rate_take(&rate, 20, 60 * MINUTE), SECOND);
}
END_TEST

START_TEST(a_tiny_rate_does_not_overflow)
{
    struct rate rate = {.per_second = 1e-300};

    ck_assert_int_eq(rate_take(&rate, 1e9, SECOND), YEAR);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rate");
    TCase *tcase = tcase_create("rate");

    tcase_add_test(tcase, no_limit_means_no_wait);
    tcase_add_test(tcase, a_second_is_free_and_the_rest_wait_in_order);
    tcase_add_test(tcase, a_tiny_rate_does_not_overflow);
    suite_add_tcase(suite, tcase);
    return suite;
}
