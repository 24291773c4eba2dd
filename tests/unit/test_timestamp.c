#include <glib.h>

#include "base/timestamp.h"
#include "suite.h"

static const struct {
    const char *text;
    struct timespec time;
} valid[] = {
    {"1970-01-01T00:00:00Z", {0, 0}},
    {"2001-09-09T01:46:40.5Z", {1000000000, 500000000}},
    {"2001-09-09T01:46:40.000000001Z", {1000000000, 1}},
    {"2001-09-09T01:46:40.9999999999Z", {1000000000, 999999999}},
    {"2001-09-09T07:16:40.25+05:30", {1000000000, 250000000}},
    {"2001-09-08T17:46:40-08:00", {1000000000, 0}},
    {"1969-12-31T23:59:59.75Z", {-1, 750000000}},
    {"9999-12-31T23:59:59Z", {253402300799, 0}},
};

static const char *const invalid[] = {
    NULL,
    "",
    "1000000000.5",
    "2001-09-09",
    "2001-09-09T01:46:40",
    "2001-09-09T01:46:40.Z",
    "2001-02-30T01:46:40Z",
    "2001-09-09T01:46:40Z and more",
};

START_TEST(a_time_is_read_to_the_nanosecond)
{
    struct timespec time = {7, 7};

    ck_assert(timestamp_parse(valid[_i].text, &time));
    ck_assert_int_eq(time.tv_sec, valid[_i].time.tv_sec);
    ck_assert_int_eq(time.tv_nsec, valid[_i].time.tv_nsec);
}
END_TEST

START_TEST(other_text_leaves_the_time_alone)
{
    struct timespec time = {7, 7};

    ck_assert(!timestamp_parse(invalid[_i], &time));
    ck_assert_int_eq(time.tv_sec, 7);
    ck_assert_int_eq(time.tv_nsec, 7);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("timestamp");
    TCase *tcase = tcase_create("timestamp");

    tcase_add_loop_test(tcase, a_time_is_read_to_the_nanosecond, 0, G_N_ELEMENTS(valid));
    tcase_add_loop_test(tcase, other_text_leaves_the_time_alone, 0, G_N_ELEMENTS(invalid));
    suite_add_tcase(suite, tcase);
    return suite;
}
