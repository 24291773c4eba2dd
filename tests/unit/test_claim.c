#include "fs/node/claim.h"
#include "task_test.h"

/* The tree is dir/sub/deep, dir/file and outside. */
static struct fs fs;
static struct node *dir, *sub, *deep, *file, *outside;

/* A task that takes a claim, and keeps it until it is told to finish. */
struct worker {
    struct node *node, *other;
    struct task *task;
    bool working;
    struct waitq finish;
};

static void plant_tree(void)
{
    fs = (struct fs){.config.cache_bytes = MIB};
    fs.root = node_new_root(&fs);
    dir = node_make(fs.root, "dir", NODE_DIR, NULL);
    sub = node_make(dir, "sub", NODE_DIR, NULL);
    deep = node_make(sub, "deep", NODE_FILE, NULL);
    file = node_make(dir, "file", NODE_FILE, NULL);
    outside = node_make(fs.root, "outside", NODE_FILE, NULL);
}

static void fell_tree(void)
{
    ck_assert_uint_eq(fs.claims.length, 0);
    ck_assert(!deep->locked && !file->locked && !outside->locked);
    ck_assert(deep->refs == 1 && file->refs == 1 && outside->refs == 1);
    node_free_all(&fs);
}

static TASK_FN void work(struct worker *worker)
{
    worker->working = true;
    waitq_wait_uncancellable(&worker->finish);
    worker->working = false;
}

static TASK_FN void with_paths(void *arg)
{
    struct worker *worker = arg;
    CLAIM(claim);

    claim_paths(&claim, worker->node, worker->other);
    work(worker);
}

static TASK_FN void with_locks(void *arg)
{
    struct worker *worker = arg;
    CLAIM(claim);

    claim_paths(&claim, worker->node, worker->other);
    claim_locks(&claim, worker->node, worker->other);
    work(worker);
}

static TASK_FN void with_a_second_claim(void *arg)
{
    struct worker *worker = arg;
    CLAIM(first);
    CLAIM(second);

    claim_paths(&first, worker->node, NULL);
    work(worker);
    claim_node(&second, worker->other);
    work(worker);
}

/* As a rename of a directory does. */
static TASK_FN void moving(void *arg)
{
    struct worker *worker = arg;
    CLAIM(claim);

    claim_node(&claim, worker->node);
    worker->node->dir->moving = true;
    claims_wait(worker->node, FOREVER);
    work(worker);
    worker->node->dir->moving = false;
}

static TASK_FN void after_earlier_claims(void *arg)
{
    struct worker *worker = arg;

    claims_wait(worker->node, node_clock());
    work(worker);
}

static TASK_FN void start(struct worker *worker, TASK_FN void (*job)(void *), struct node *node,
                          struct node *other)
{
    *worker = (struct worker){.node = node, .other = other, .task = task_spawn(job, worker)};
    let_others_run();
}

static TASK_FN void finish(struct worker *worker)
{
    ck_assert_msg(waitq_wake_one(&worker->finish), "it has not got its claim");
    let_others_run();
}

TASK_TEST(a_lock_goes_to_one_task_at_a_time_in_order)
{
    struct worker workers[3];

    for (size_t i = 0; i < 3; i++)
        start(&workers[i], with_locks, file, NULL);
    for (size_t turn = 0; turn < 3; turn++) {
        for (size_t i = 0; i < 3; i++)
            ck_assert(workers[i].working == (i == turn));
        finish(&workers[turn]);
    }
}

TASK_TEST(a_lock_holds_up_neither_other_nodes_nor_plain_claims)
{
    struct worker locker, neighbour, passer;

    start(&locker, with_locks, file, NULL);
    start(&neighbour, with_locks, deep, NULL);
    start(&passer, with_paths, file, NULL);
    ck_assert(locker.working && neighbour.working && passer.working);
    finish(&passer);
    ck_assert(file->locked);
    finish(&neighbour);
    finish(&locker);
}

TASK_TEST(two_locks_are_taken_together_so_opposite_orders_cannot_deadlock)
{
    struct worker holder, forwards, backwards;

    start(&holder, with_locks, deep, NULL);
    start(&forwards, with_locks, file, deep);
    start(&backwards, with_locks, deep, file);
    ck_assert(!forwards.working && !backwards.working && !file->locked);
    finish(&holder);
    ck_assert(forwards.working && !backwards.working && file->locked && deep->locked);
    finish(&forwards);
    finish(&backwards);
}

TASK_TEST(a_move_waits_for_claims_at_any_depth_and_for_no_others)
{
    struct worker beneath, arriving, elsewhere, mover;

    start(&beneath, with_paths, deep, NULL);
    start(&arriving, with_paths, outside, sub);
    start(&elsewhere, with_locks, outside, NULL);
    start(&mover, moving, dir, NULL);
    finish(&beneath);
    ck_assert(!mover.working);
    finish(&arriving);
    ck_assert(mover.working);
    finish(&mover);
    finish(&elsewhere);
}

TASK_TEST(a_move_holds_back_new_claims_beneath_it_even_while_it_waits)
{
    struct worker earlier, mover, beneath, arriving, elsewhere;

    start(&earlier, with_paths, file, NULL);
    start(&mover, moving, dir, NULL);
    start(&beneath, with_paths, deep, NULL);
    start(&arriving, with_paths, outside, sub);
    start(&elsewhere, with_paths, outside, NULL);
    finish(&earlier);
    ck_assert(mover.working && elsewhere.working && !beneath.working && !arriving.working);
    finish(&mover);
    finish(&beneath);
    finish(&arriving);
    finish(&elsewhere);
}

TASK_TEST(a_task_that_a_move_waits_for_may_claim_more)
{
    struct worker worker, mover;

    start(&worker, with_a_second_claim, file, deep);
    start(&mover, moving, dir, NULL);
    finish(&worker);
    ck_assert(worker.working && deep->locked && !mover.working);
    finish(&worker);
    finish(&mover);
}

TASK_TEST(a_wait_for_earlier_claims_passes_over_later_ones)
{
    struct worker earlier, waiter, later;

    start(&earlier, with_paths, deep, NULL);
    start(&waiter, after_earlier_claims, dir, NULL);
    start(&later, with_paths, file, NULL);
    ck_assert(!waiter.working && later.working);
    finish(&earlier);
    finish(&waiter);
    finish(&later);
}

TASK_TEST(a_cancelled_task_still_waits_for_its_lock)
{
    struct worker holder, cancelled;

    start(&holder, with_locks, file, NULL);
    start(&cancelled, with_locks, file, NULL);
    task_cancel(cancelled.task);
    let_others_run();
    ck_assert(!cancelled.working);
    finish(&holder);
    finish(&cancelled);
}

TASK_TEST(a_claim_that_was_never_made_ends_quietly)
{
    struct worker holder;

    start(&holder, with_locks, file, NULL);
    {
        CLAIM(unused);
    }
    ck_assert(fs.claims.length == 1 && file->locked);
    finish(&holder);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("claim");
    TCase *claims = tcase_create("claims");

    tcase_add_checked_fixture(claims, plant_tree, fell_tree);
    tcase_add_test(claims, a_lock_goes_to_one_task_at_a_time_in_order);
    tcase_add_test(claims, a_lock_holds_up_neither_other_nodes_nor_plain_claims);
    tcase_add_test(claims, two_locks_are_taken_together_so_opposite_orders_cannot_deadlock);
    tcase_add_test(claims, a_move_waits_for_claims_at_any_depth_and_for_no_others);
    tcase_add_test(claims, a_move_holds_back_new_claims_beneath_it_even_while_it_waits);
    tcase_add_test(claims, a_task_that_a_move_waits_for_may_claim_more);
    tcase_add_test(claims, a_wait_for_earlier_claims_passes_over_later_ones);
    tcase_add_test(claims, a_cancelled_task_still_waits_for_its_lock);
    tcase_add_test(claims, a_claim_that_was_never_made_ends_quietly);
    tcase_set_timeout(claims, 30);
    suite_add_tcase(suite, claims);
    return suite;
}
