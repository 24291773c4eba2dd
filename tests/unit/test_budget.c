#include "base/budget.h"
#include "base/pool.h"
#include "task_test.h"

#define LEAST (32 * MIB)

START_TEST(the_shares_stay_inside_the_limit_and_grow_with_it)
{
    struct budget smaller = {0};

    for (size_t limit = LEAST; limit <= 1024 * GIB; limit += limit / 8) {
        struct budget budget = budget_divide(limit, 8);

        /* The program and its libraries alone take more than this. */
        ck_assert_uint_le(budget.pool_bytes + budget.metadata_bytes, limit - 16 * MIB);
        ck_assert_uint_gt(budget.pool_bytes, smaller.pool_bytes);
        ck_assert_uint_gt(budget.metadata_bytes, smaller.metadata_bytes);
        ck_assert_uint_ge(budget.connections, smaller.connections);
        smaller = budget;
    }
}
END_TEST

TASK_TEST(the_least_limit_leaves_room_to_read_ahead)
{
    struct pool *pool = pool_new(budget_divide(LEAST, 1).pool_bytes);

    ck_assert_uint_ge(pool_capacity(pool, POOL_AHEAD), 2 * MIB);
    pool_free(pool);
}

START_TEST(threads_are_bounded_by_cores_and_by_connections)
{
    ck_assert_uint_eq(budget_divide(512 * MIB, 1).transfer_threads, 1);
    ck_assert_uint_eq(budget_divide(512 * MIB, 8).transfer_threads, 4);
    ck_assert_uint_eq(budget_divide(LEAST, 256).transfer_threads, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("budget");
    TCase *tcase = tcase_create("budget");

    tcase_add_test(tcase, the_shares_stay_inside_the_limit_and_grow_with_it);
    tcase_add_test(tcase, the_least_limit_leaves_room_to_read_ahead);
    tcase_add_test(tcase, threads_are_bounded_by_cores_and_by_connections);
    suite_add_tcase(suite, tcase);
    return suite;
}
