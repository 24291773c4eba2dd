#include <errno.h>

#include "fs/write_back/refusal.h"
#include "suite.h"

#define START (7 * SECOND)
#define HOUR_LATER (START + 60 * MINUTE)

/* When the policy gives up, or else the time of the first try after `until`. */
static int64_t refuse(struct refusal *refusal, int error, int64_t now, int64_t until)
{
    while (now < until) {
        int64_t pause = refusal_pause(refusal, error, now, REFUSAL_PATIENCE);

        if (pause == REFUSAL_GIVE_UP)
            break;
        ck_assert_int_ge(pause, 200 * MILLISECOND);
        ck_assert_int_le(pause, 15 * SECOND);
        now += pause;
    }
    return now;
}

START_TEST(a_conflict_fails_at_once)
{
    ck_assert_int_eq(refuse(&(struct refusal){0}, -ESTALE, START, HOUR_LATER), START);
}
END_TEST

START_TEST(a_refusal_fails_after_five_minutes)
{
    const int errors[] = {-EACCES, -EPERM, -EIO, -ENOENT};

    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        int64_t lasted = refuse(&(struct refusal){0}, errors[i], START, HOUR_LATER) - START;

        ck_assert_int_ge(lasted, 300 * SECOND);
        ck_assert_int_le(lasted, 315 * SECOND);
    }
}
END_TEST

START_TEST(a_shortage_never_fails_nor_counts_towards_the_five_minutes)
{
    struct refusal refusal = {0};
    int64_t now = refuse(&refusal, -EMFILE, START, HOUR_LATER);

    ck_assert_int_ge(now, HOUR_LATER);
    ck_assert_int_eq(refuse(&refusal, -EACCES, now, 2 * HOUR_LATER), now + 300 * SECOND);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("refusal");
    TCase *tcase = tcase_create("refusal");

    tcase_add_test(tcase, a_conflict_fails_at_once);
    tcase_add_test(tcase, a_refusal_fails_after_five_minutes);
    tcase_add_test(tcase, a_shortage_never_fails_nor_counts_towards_the_five_minutes);
    suite_add_tcase(suite, tcase);
    return suite;
}
