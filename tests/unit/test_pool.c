#include "base/pool.h"
#include "task_test.h"

#include <errno.h>

#define BLOCKS 64
#define PENDING 1

static struct pool *pool;
static void *held[BLOCKS + 1];
static size_t held_count;

static bool take(enum pool_use use, size_t count)
{
    bool taken = pool_try_take(pool, use, held + held_count, count);

    held_count += taken ? count : 0;
    return taken;
}

static void give(size_t count)
{
    for (; count > 0; count--)
        pool_give(pool, held[--held_count]);
}

static void start_with(size_t taken)
{
    pool = pool_new(BLOCKS * POOL_BLOCK);
    ck_assert(take(POOL_DEMAND, taken));
}

static TASK_FN void finish(void)
{
    give(held_count);
    ck_assert_uint_eq(pool_used(pool), 0);
    pool_free(pool);
}

TASK_TEST(blocks_do_not_overlap)
{
    start_with(BLOCKS);
    ck_assert_uint_eq(pool_used(pool), BLOCKS * POOL_BLOCK);
    for (int i = 0; i < BLOCKS; i++)
        memset(held[i], i, POOL_BLOCK);
    for (int i = 0; i < BLOCKS; i++)
        ck_assert(((char *)held[i])[0] == i && ((char *)held[i])[POOL_BLOCK - 1] == i);
    finish();
}

TASK_TEST(it_gives_all_the_blocks_or_none)
{
    start_with(BLOCKS - 2);
    ck_assert(!take(POOL_DEMAND, 3));
    ck_assert(take(POOL_DEMAND, 2));
    finish();
}

TASK_TEST(the_last_block_given_back_goes_out_next)
{
    start_with(3);

    void *last = held[2];

    give(1);
    ck_assert(take(POOL_DEMAND, 1));
    ck_assert_ptr_eq(held[2], last);
    finish();
}

TASK_TEST(each_use_leaves_a_reserve_for_those_before_it)
{
    start_with(0);
    for (int use = POOL_AHEAD; use >= POOL_DEMAND; use--) {
        ck_assert(take(use, 1));
        while (take(use, 1))
            continue;
        ck_assert_uint_eq(pool_used(pool), pool_capacity(pool, use));
    }
    ck_assert_uint_eq(held_count, BLOCKS);
    finish();
}

static void evict(void *evicted, enum pool_use use, size_t missing)
{
    if (use != POOL_DEMAND)
        return;
    *(size_t *)evicted += missing;
    give(missing);
}

TASK_TEST(the_evictor_is_asked_for_just_what_is_missing)
{
    size_t evicted = 0;

    start_with(BLOCKS - 3);
    pool_set_evictor(pool, evict, &evicted);
    ck_assert(take(POOL_DEMAND, 1));
    ck_assert(!take(POOL_AHEAD, 1));
    ck_assert_uint_eq(evicted, 0);
    ck_assert_int_eq(pool_wait(pool, POOL_DEMAND, 5), 0);
    ck_assert_uint_eq(evicted, 3);
    finish();
}

struct waiter {
    enum pool_use use;
    size_t count;
    int result;
};

static TASK_FN void wait_and_take(void *arg)
{
    struct waiter *waiter = arg;

    waiter->result = pool_wait(pool, waiter->use, waiter->count);
    if (waiter->result == 0)
        ck_assert(take(waiter->use, waiter->count));
}

TASK_TEST(a_waiter_goes_on_once_there_is_enough)
{
    struct waiter reader = {POOL_DEMAND, 2, PENDING};

    start_with(BLOCKS);
    task_spawn(wait_and_take, &reader);
    give(1);
    let_others_run();
    ck_assert_int_eq(reader.result, PENDING);
    give(1);
    let_others_run();
    ck_assert_int_eq(reader.result, 0);
    finish();
}

TASK_TEST(a_waiter_notices_blocks_that_have_become_evictable)
{
    struct waiter reader = {POOL_DEMAND, 2, PENDING};
    size_t evicted = 0;

    start_with(BLOCKS);
    task_spawn(wait_and_take, &reader);
    let_others_run();
    pool_set_evictor(pool, evict, &evicted);
    while (reader.result == PENDING)
        task_sleep(MILLISECOND);
    ck_assert_uint_eq(evicted, 2);
    finish();
}

TASK_TEST(lesser_uses_stand_back_until_a_waiting_reader_is_cancelled)
{
    struct waiter reader = {POOL_DEMAND, BLOCKS, PENDING};

    start_with(0);
    ck_assert(take(POOL_WRITE, BLOCKS / 2));

    struct task *task = task_spawn(wait_and_take, &reader);

    let_others_run();
    ck_assert(!take(POOL_WRITE, 1) && !take(POOL_AHEAD, 1));
    task_cancel(task);
    let_others_run();
    ck_assert_int_eq(reader.result, -ECANCELED);
    ck_assert(take(POOL_WRITE, 1) && take(POOL_AHEAD, 1));
    finish();
}

TASK_TEST(a_writer_that_stood_back_goes_on_as_soon_as_the_reader_is_served)
{
    struct waiter writer = {POOL_WRITE, 1, PENDING}, reader = {POOL_DEMAND, 1, PENDING};

    start_with(BLOCKS);
    task_spawn(wait_and_take, &writer);
    task_spawn(wait_and_take, &reader);
    let_others_run();
    give(BLOCKS);
    let_others_run();
    ck_assert_int_eq(reader.result, 0);
    ck_assert_int_eq(writer.result, 0);
    finish();
}

TASK_TEST(a_small_read_does_not_overtake_a_large_one)
{
    struct waiter large = {POOL_DEMAND, 4, PENDING}, small = {POOL_DEMAND, 1, PENDING};

    start_with(BLOCKS - 2);
    task_spawn(wait_and_take, &large);
    task_spawn(wait_and_take, &small);
    let_others_run();
    ck_assert(!take(POOL_DEMAND, 1));
    ck_assert_int_eq(small.result, PENDING);
    give(2);
    let_others_run();
    ck_assert_int_eq(large.result, 0);
    ck_assert_int_eq(small.result, PENDING);
    give(1);
    let_others_run();
    ck_assert_int_eq(small.result, 0);
    finish();
}

TASK_TEST(a_writer_that_holds_little_goes_before_readers_that_hold_much)
{
    struct waiter reader = {POOL_DEMAND, 1, PENDING}, writer = {POOL_WRITE, 8, PENDING};

    start_with(BLOCKS);
    task_spawn(wait_and_take, &reader);
    task_spawn(wait_and_take, &writer);
    for (int i = 0; i <= 8; i++) {
        let_others_run();
        ck_assert_int_eq(reader.result, PENDING);
        ck_assert_int_eq(writer.result, i < 8 ? PENDING : 0);
        give(1);
    }
    let_others_run();
    finish();
}

TASK_TEST(readers_leave_what_is_kept_for_writers)
{
    start_with(0);
    pool_keep_for_writers(pool, 8 * POOL_BLOCK);
    while (take(POOL_DEMAND, 1))
        continue;
    ck_assert_uint_eq(held_count, BLOCKS - 8);
    ck_assert(take(POOL_WRITE, 8));
    finish();
}

START_TEST(a_part_of_a_block_takes_a_whole_one)
{
    ck_assert_uint_eq(pool_blocks_for(0), 0);
    ck_assert_uint_eq(pool_blocks_for(POOL_BLOCK), 1);
    ck_assert_uint_eq(pool_blocks_for(POOL_BLOCK + 1), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *tcase = tcase_create("pool");

    tcase_add_test(tcase, blocks_do_not_overlap);
    tcase_add_test(tcase, it_gives_all_the_blocks_or_none);
    tcase_add_test(tcase, the_last_block_given_back_goes_out_next);
    tcase_add_test(tcase, each_use_leaves_a_reserve_for_those_before_it);
    tcase_add_test(tcase, the_evictor_is_asked_for_just_what_is_missing);
    tcase_add_test(tcase, a_waiter_goes_on_once_there_is_enough);
    tcase_add_test(tcase, a_waiter_notices_blocks_that_have_become_evictable);
    tcase_add_test(tcase, lesser_uses_stand_back_until_a_waiting_reader_is_cancelled);
    tcase_add_test(tcase, a_writer_that_stood_back_goes_on_as_soon_as_the_reader_is_served);
    tcase_add_test(tcase, a_small_read_does_not_overtake_a_large_one);
    tcase_add_test(tcase, a_writer_that_holds_little_goes_before_readers_that_hold_much);
    tcase_add_test(tcase, readers_leave_what_is_kept_for_writers);
    tcase_add_test(tcase, a_part_of_a_block_takes_a_whole_one);
    suite_add_tcase(suite, tcase);
    return suite;
}
