#include "store/call/retry.h"
#include "suite.h"

START_TEST(only_timeouts_throttling_and_server_errors_are_transient)
{
    for (int status = 100; status < 500; status++)
        ck_assert_int_eq(retry_is_transient_status(status), status == 408 || status == 429);
    for (int status = 500; status < 600; status++)
        ck_assert(retry_is_transient_status(status));
}
END_TEST

START_TEST(pauses_double_to_thirty_seconds_and_never_end)
{
    struct retry retry = {0};

    ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 1), 40 * MILLISECOND);
    ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 1), 80 * MILLISECOND);
    for (int i = 2; i < 10; i++)
        ck_assert_int_lt(retry_pause(&retry, SETBACK_TRANSIENT, 1), 30 * SECOND);
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 1), 30 * SECOND);
}
END_TEST

START_TEST(a_name_that_changed_too_soon_is_tried_at_an_even_pace_at_first)
{
    struct retry retry = {0};

    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(retry_pause(&retry, SETBACK_TOO_SOON, 1), 200 * MILLISECOND);
    ck_assert_int_eq(retry_pause(&retry, SETBACK_TOO_SOON, 1), 400 * MILLISECOND);
    ck_assert_int_eq(retry_pause(&retry, SETBACK_TOO_SOON, 1), 800 * MILLISECOND);
}
END_TEST

START_TEST(jitter_takes_off_at_most_half)
{
    struct retry retry = {.failures = 100};

    ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 0), 15 * SECOND);
    ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 0.5), 22500 * MILLISECOND);
}
END_TEST

START_TEST(progress_resumes_at_once_and_restarts_the_backoff)
{
    struct retry retry = {.failures = 100};

    ck_assert_int_eq(retry_pause(&retry, SETBACK_INTERRUPTED, 1), 0);
    ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 1), RETRY_FIRST_PAUSE);
}
END_TEST

START_TEST(bad_replies_are_bounded_whatever_comes_between)
{
    struct retry retry = {0};

    for (int i = 1; i < RETRY_MOST_BAD_REPLIES; i++) {
        ck_assert_int_gt(retry_pause(&retry, SETBACK_BAD_REPLY, 0), 0);
        ck_assert_int_eq(retry_pause(&retry, SETBACK_INTERRUPTED, 0), 0);
        ck_assert_int_gt(retry_pause(&retry, SETBACK_TRANSIENT, 0), 0);
    }
    ck_assert_int_eq(retry_pause(&retry, SETBACK_BAD_REPLY, 0), RETRY_GIVE_UP);
}
END_TEST

START_TEST(limits_count_from_the_first_failure_since_a_gain)
{
    struct retry retry = {.rules = {.most_tries = 2, .upload_deadline = SECOND}};

    for (int64_t now = MINUTE; now < 3 * MINUTE; now += MINUTE) {
        ck_assert_int_eq(retry_pause(&retry, SETBACK_INTERRUPTED, 0), 0);
        ck_assert_int_gt(retry_pause(&retry, SETBACK_TRANSIENT, 0), 0);
        ck_assert(!retry_is_overdue(&retry, now, SECOND));
        ck_assert(retry_is_overdue(&retry, now + 1, SECOND));
        ck_assert_int_eq(retry_pause(&retry, SETBACK_TRANSIENT, 0), RETRY_GIVE_UP);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("retry");
    TCase *tcase = tcase_create("retry");

    tcase_add_test(tcase, only_timeouts_throttling_and_server_errors_are_transient);
    tcase_add_test(tcase, pauses_double_to_thirty_seconds_and_never_end);
    tcase_add_test(tcase, a_name_that_changed_too_soon_is_tried_at_an_even_pace_at_first);
    tcase_add_test(tcase, jitter_takes_off_at_most_half);
    tcase_add_test(tcase, progress_resumes_at_once_and_restarts_the_backoff);
    tcase_add_test(tcase, bad_replies_are_bounded_whatever_comes_between);
    tcase_add_test(tcase, limits_count_from_the_first_failure_since_a_gain);
    suite_add_tcase(suite, tcase);
    return suite;
}
