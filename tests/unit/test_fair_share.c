#include "base/fair_share.h"
#include "task_test.h"

static struct fair_share share;
static char served[16];

/* The kind is a letter, from 'a'. */
static TASK_FN void acquire_and_note(void *kind)
{
    if (fair_share_acquire(&share, *(char *)kind - 'a') == 0)
        g_strlcat(served, kind, sizeof served);
}

static TASK_FN void arrive(const char *kind, int count)
{
    while (count-- > 0)
        task_spawn(acquire_and_note, (char *)kind);
    let_others_run();
}

static TASK_FN void leave(const char *kinds)
{
    for (; *kinds; kinds++)
        fair_share_release(&share, *kinds - 'a');
    let_others_run();
}

TASK_TEST(a_free_place_goes_to_the_kind_that_holds_fewest)
{
    share = (struct fair_share){.places = 4};
    arrive("a", 6);
    arrive("b", 2);
    leave("aaaa");
    ck_assert_str_eq(served, "aaaabbaa");
}

TASK_TEST(kinds_take_turns_at_a_single_place)
{
    share = (struct fair_share){.places = 1};
    arrive("a", 3);
    arrive("b", 2);
    leave("abab");
    ck_assert_str_eq(served, "ababa");
}

TASK_TEST(an_overdraft_is_one_place_for_a_kind_that_has_none)
{
    share = (struct fair_share){.places = 2, .overdraft = true};
    arrive("a", 3);
    arrive("b", 2);
    ck_assert_str_eq(served, "aab");
    leave("b");
    ck_assert_str_eq(served, "aabb");
    leave("b");
    ck_assert_str_eq(served, "aabb");
    leave("a");
    ck_assert_str_eq(served, "aabba");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("fair_share");
    TCase *tcase = tcase_create("fair_share");

    tcase_add_test(tcase, a_free_place_goes_to_the_kind_that_holds_fewest);
    tcase_add_test(tcase, kinds_take_turns_at_a_single_place);
    tcase_add_test(tcase, an_overdraft_is_one_place_for_a_kind_that_has_none);
    suite_add_tcase(suite, tcase);
    return suite;
}
