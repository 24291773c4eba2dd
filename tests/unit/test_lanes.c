#include "kernel/dispatcher/lanes.h"
#include "suite.h"

#define PLACES 4
#define CROWD 2

static struct lanes *lanes;
static struct ticket tickets[16];
static size_t count;

static void set_up(void)
{
    lanes = lanes_new(PLACES, CROWD);
    count = 0;
}

static void tear_down(void)
{
    lanes_free(lanes);
}

/* Whether it gets a place; if not, it waits. */
static bool arrive(uint32_t opcode, uint64_t node)
{
    struct ticket *ticket = &tickets[count++];

    *ticket = ticket_for(&(struct fuse_in_header){.opcode = opcode, .nodeid = node});
    if (lanes_try_enter(lanes, ticket))
        return true;
    lanes_enqueue(lanes, ticket);
    return false;
}

START_TEST(a_full_lane_holds_up_no_other)
{
    for (uint64_t node = 1; node <= PLACES; node++)
        ck_assert(arrive(FUSE_READ, node));
    ck_assert(!arrive(FUSE_READ, 9));
    ck_assert(arrive(FUSE_WRITE, 9) && arrive(FUSE_FLUSH, 9) && arrive(FUSE_FORGET, 9));
    ck_assert(!lanes_may_admit(lanes));
}
END_TEST

START_TEST(a_crowd_on_one_file_leaves_places_for_others)
{
    ck_assert(arrive(FUSE_FSYNC, 1) && arrive(FUSE_FSYNC, 1));
    ck_assert(!arrive(FUSE_FSYNC, 1));
    ck_assert(arrive(FUSE_FSYNC, 2));
}
END_TEST

START_TEST(a_newcomer_does_not_take_the_place_that_a_waiter_is_due)
{
    for (uint64_t node = 1; node <= PLACES + 1; node++)
        arrive(FUSE_READ, node);
    lanes_leave(lanes, &tickets[0]);
    ck_assert(!arrive(FUSE_READ, 9));
    ck_assert_ptr_eq(lanes_admit(lanes), &tickets[PLACES]);
    ck_assert_ptr_null(lanes_admit(lanes));
}
END_TEST

START_TEST(the_sync_of_a_directory_overtakes_no_commit)
{
    for (int i = 0; i <= CROWD; i++)
        arrive(FUSE_FLUSH, 2);
    ck_assert(!arrive(FUSE_FSYNCDIR, 1));
    ck_assert_ptr_null(lanes_admit(lanes));
    lanes_leave(lanes, &tickets[0]);
    ck_assert_ptr_eq(lanes_admit(lanes), &tickets[CROWD]);
    ck_assert_ptr_eq(lanes_admit(lanes), &tickets[CROWD + 1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lanes");
    TCase *tcase = tcase_create("lanes");

    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_full_lane_holds_up_no_other);
    tcase_add_test(tcase, a_crowd_on_one_file_leaves_places_for_others);
    tcase_add_test(tcase, a_newcomer_does_not_take_the_place_that_a_waiter_is_due);
    tcase_add_test(tcase, the_sync_of_a_directory_overtakes_no_commit);
    suite_add_tcase(suite, tcase);
    return suite;
}
