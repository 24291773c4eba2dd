#include <glib.h>

#include "base/units.h"
#include "fs/predict/subtree_policy.h"
#include "suite.h"

#define PAGE 1000
#define ROOM 25000

/* A tree whose names are numbered in the order of its listing. */
struct replay {
    unsigned names;
    unsigned branches; /* subdirectories, of equal size */
    struct subtree_tally tally;
    int64_t now;
    unsigned round_from; /* the first name of the latest round */
    unsigned cold;
    unsigned pages;
};

static void list_round(struct replay *replay)
{
    struct subtree_tally *tally = &replay->tally;

    subtree_tally_round(tally);
    replay->round_from = tally->names;
    for (unsigned i = 0; i < SUBTREE_PAGES_PER_ROUND && !tally->pass_over; i++, replay->pages++) {
        size_t left = replay->names - tally->names;

        subtree_tally_page(tally, MIN(left, PAGE), left <= PAGE, ROOM);
    }
}

static void look_up(struct replay *replay, unsigned name, int64_t pause)
{
    struct subtree_tally *tally = &replay->tally;

    replay->now += pause;
    if (name >= tally->names && subtree_round_is_due(tally, replay->now))
        list_round(replay);
    if (name < tally->names) {
        tally->hits += name >= replay->round_from;
        return;
    }
    replay->cold++;
    subtree_tally_cold(tally, 1 + (uint64_t)name * replay->branches / replay->names, replay->now);
}

static void sample(struct replay *replay, unsigned from, unsigned lookups, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    while (lookups-- > 0)
        look_up(replay, g_rand_int_range(random, from, replay->names), 30 * MILLISECOND);
}

static const struct {
    unsigned names, branches, lookups, most_cold, most_pages;
} samplings[] = {
    {90, 3, 60, 12, 1},           {3300, 40, 500, 8, 4},
    {11000, 7, 170, 120, 11},    /* one worker's share */
    {20000, 100, 9000, 400, 20}, /* an epoch */
    {9000000, 500, 100, 100, 12}, {9000000, 500, 50000, 50000, ROOM / PAGE},
};

START_TEST(random_samples_cost_a_bounded_number_of_pages)
{
    for (unsigned seed = 1; seed <= 5; seed++) {
        struct replay replay = {.names = samplings[_i].names, .branches = samplings[_i].branches};

        sample(&replay, 0, samplings[_i].lookups, seed);
        ck_assert_uint_le(replay.cold, samplings[_i].most_cold);
        ck_assert_uint_le(replay.pages, samplings[_i].most_pages);
        ck_assert_uint_le(replay.pages, replay.cold / 2);
        ck_assert_uint_gt(replay.pages, 0);
    }
}
END_TEST

START_TEST(each_unused_round_doubles_the_lookups_before_the_next)
{
    struct replay replay = {.names = 1000000, .branches = 1000};

    sample(&replay, ROOM, 8 + 16 + 32 + 64, 1);
    ck_assert_uint_eq(replay.pages, 3 * SUBTREE_PAGES_PER_ROUND);
    sample(&replay, ROOM, 1, 2);
    ck_assert_uint_eq(replay.pages, 4 * SUBTREE_PAGES_PER_ROUND);
}
END_TEST

START_TEST(two_directories_in_turn_are_no_tree)
{
    struct replay replay = {.names = 600, .branches = 2};

    for (unsigned name = 0; name < replay.names; name++)
        look_up(&replay, name, MILLISECOND);
    ck_assert_uint_eq(replay.pages, 0);
}
END_TEST

START_TEST(occasional_lookups_never_add_up)
{
    struct replay replay = {.names = 600, .branches = 600};

    for (unsigned name = 0; name < replay.names; name++)
        look_up(&replay, name, name % 4 ? MILLISECOND : 6 * SECOND);
    ck_assert_uint_eq(replay.pages, 0);
}
END_TEST

START_TEST(a_tree_is_listed_again_only_once_it_has_expired)
{
    struct replay replay = {.names = 700, .branches = 20};

    sample(&replay, 0, 100, 1);
    for (unsigned branch = 1; branch < 100; branch++)
        subtree_tally_cold(&replay.tally, branch, replay.now);
    ck_assert(!subtree_round_is_due(&replay.tally, replay.now));
    subtree_tally_expire(&replay.tally);
    sample(&replay, 0, 100, 2);
    ck_assert_uint_eq(replay.pages, 2);
    ck_assert_uint_eq(replay.cold, 2 * SUBTREE_LOOKUPS_PER_ROUND);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("subtree_policy");
    TCase *tcase = tcase_create("subtree_policy");

    tcase_add_loop_test(tcase, random_samples_cost_a_bounded_number_of_pages, 0,
                        G_N_ELEMENTS(samplings));
    tcase_add_test(tcase, each_unused_round_doubles_the_lookups_before_the_next);
    tcase_add_test(tcase, two_directories_in_turn_are_no_tree);
    tcase_add_test(tcase, occasional_lookups_never_add_up);
    tcase_add_test(tcase, a_tree_is_listed_again_only_once_it_has_expired);
    suite_add_tcase(suite, tcase);
    return suite;
}
