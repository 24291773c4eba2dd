#include <glib.h>

#include "fs/predict/walk_policy.h"
#include "suite.h"

static const struct {
    struct walk_tally tally;
    size_t allowance;
} cases[] = {
    {{.visits = 2}, 0},
    {{.visits = 3}, 8},
    {{.visits = 3, .guesses = 8}, 0},
    {{.visits = 4, .hits = 1, .guesses = 8}, 8},
    {{.visits = 4, .guesses = 8}, 1},
    {{.visits = 103, .hits = 100, .guesses = 200, .in_flight = 30}, 2},
    {{.visits = 1003, .hits = 1000, .guesses = 2024}, 0},
};

START_TEST(guesses_are_earned_by_use)
{
    ck_assert_uint_eq(walk_allowance(&cases[_i].tally), cases[_i].allowance);
}
END_TEST

START_TEST(a_walker_is_not_led_deeper_than_it_has_been)
{
    struct walk_tally tally = {0};

    walk_tally_visit(&tally, 2);
    walk_tally_visit(&tally, 1);
    ck_assert(walk_reaches(&tally, 2));
    ck_assert(!walk_reaches(&tally, 3));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("walk_policy");
    TCase *tcase = tcase_create("walk_policy");

    tcase_add_loop_test(tcase, guesses_are_earned_by_use, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tcase, a_walker_is_not_led_deeper_than_it_has_been);
    suite_add_tcase(suite, tcase);
    return suite;
}
