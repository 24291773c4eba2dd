#include "store/call/latency.h"
#include "suite.h"

static void record_many(struct latency *latency, int count, int64_t delay)
{
    while (count-- > 0)
        latency_record(latency, delay);
}

START_TEST(race_delay_stays_within_bounds)
{
    struct latency latency = {0};

    ck_assert_int_eq(latency_race_delay(&latency), SECOND);
    latency_record(&latency, MILLISECOND);
    ck_assert_int_eq(latency_race_delay(&latency), 500 * MILLISECOND);
    latency_record(&latency, MINUTE);
    ck_assert_int_eq(latency_race_delay(&latency), 15 * SECOND);
}
END_TEST

START_TEST(race_delay_follows_the_tail_but_not_rare_outliers)
{
    struct latency latency = {0};

    record_many(&latency, LATENCY_SAMPLES, 200 * MILLISECOND);
    record_many(&latency, 3, 2 * SECOND);
    ck_assert_int_eq(latency_race_delay(&latency), 800 * MILLISECOND);
    latency_record(&latency, 2 * SECOND);
    ck_assert_int_eq(latency_race_delay(&latency), 8 * SECOND);
}
END_TEST

START_TEST(a_slow_spell_is_forgotten)
{
    struct latency latency = {0};

    record_many(&latency, 1000, 2 * SECOND);
    record_many(&latency, LATENCY_SAMPLES, 30 * MILLISECOND);
    ck_assert_int_eq(latency_race_delay(&latency), 500 * MILLISECOND);
}
END_TEST

START_TEST(stall_timeout_doubles_up_to_a_minute)
{
    struct latency latency = {0};

    latency_record(&latency, 30 * MILLISECOND);
    ck_assert_int_eq(latency_stall_timeout(&latency, 0), 2 * SECOND);
    ck_assert_int_eq(latency_stall_timeout(&latency, 2), 8 * SECOND);
    ck_assert_int_eq(latency_stall_timeout(&latency, 1000), MINUTE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("latency");
    TCase *tcase = tcase_create("latency");

    tcase_add_test(tcase, race_delay_stays_within_bounds);
    tcase_add_test(tcase, race_delay_follows_the_tail_but_not_rare_outliers);
    tcase_add_test(tcase, a_slow_spell_is_forgotten);
    tcase_add_test(tcase, stall_timeout_doubles_up_to_a_minute);
    suite_add_tcase(suite, tcase);
    return suite;
}
