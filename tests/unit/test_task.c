#include "task_test.h"

#include <errno.h>
#include <unistd.h>

#define PENDING 1

static struct waitq queue;
static char events[64];

static void note(void *event)
{
    g_strlcat(events, event, sizeof events);
}

static TASK_FN void wait_then_note(void *event)
{
    waitq_wait_uncancellable(&queue);
    note(event);
}

static TASK_FN void wait_into(void *result)
{
    *(int *)result = waitq_wait(&queue, MINUTE);
}

TASK_TEST(spawned_tasks_run_later_and_in_order)
{
    task_spawn(note, "a");
    task_spawn(note, "b");
    ck_assert_str_eq(events, "");
    let_others_run();
    ck_assert_str_eq(events, "ab");
}

static void enter_from_the_loop(uv_timer_t *timer)
{
    ck_assert_ptr_null(task_self());
    task_enter(note, "a");
    task_enter(wait_then_note, "c");
    note("b");
    ck_assert(waitq_wake_one(&queue));
}

TASK_TEST(an_entered_task_runs_at_once_until_it_yields)
{
    uv_timer_t timer;

    uv_timer_init(task_loop(), &timer);
    uv_timer_start(&timer, enter_from_the_loop, 0, 0);
    let_others_run();
    task_close_handle(&timer);
    ck_assert_str_eq(events, "abc");
}

TASK_TEST(waiters_wake_in_order_of_arrival)
{
    task_spawn(wait_then_note, "a");
    task_spawn(wait_then_note, "b");
    task_spawn(wait_then_note, "c");
    let_others_run();
    ck_assert(waitq_wake_one(&queue));
    ck_assert_str_eq(events, "");
    let_others_run();
    ck_assert_str_eq(events, "a");
    waitq_wake_all(&queue);
    let_others_run();
    ck_assert_str_eq(events, "abc");
    ck_assert(!waitq_wake_one(&queue));
}

TASK_TEST(a_wait_that_times_out_leaves_the_queue)
{
    ck_assert_int_eq(waitq_wait(&queue, MILLISECOND), -ETIMEDOUT);
    ck_assert_int_eq(waitq_wait(&queue, -SECOND), -ETIMEDOUT);
    ck_assert(!waitq_wake_one(&queue));
}

TASK_TEST(a_sleep_counts_from_now_though_the_loop_has_been_busy)
{
    g_usleep(30 * MILLISECOND);
    /* Something to do, so that the loop looks at its timers without waiting first. */
    task_spawn(note, "a");

    int64_t start = g_get_monotonic_time();

    ck_assert_int_eq(task_sleep(20 * MILLISECOND), 0);
    /* libuv counts whole milliseconds. */
    ck_assert_int_ge(g_get_monotonic_time() - start, 18 * MILLISECOND);
}

static TASK_FN void wait_almost_for_ever(void *result)
{
    *(int *)result = waitq_wait(&queue, FOREVER - 1);
}

TASK_TEST(a_huge_timeout_does_not_wrap_round)
{
    int result = PENDING;

    task_spawn(wait_almost_for_ever, &result);
    let_others_run();
    waitq_wake_all(&queue);
    let_others_run();
    ck_assert_int_eq(result, 0);
}

TASK_TEST(cancelling_ends_a_wait_whether_or_not_it_has_begun)
{
    int begun = PENDING, not_begun = PENDING;
    struct task *waiting = task_spawn(wait_into, &begun);

    task_cancel(task_spawn(wait_into, &not_begun));
    let_others_run();
    ck_assert_int_eq(not_begun, -ECANCELED);
    ck_assert_int_eq(begun, PENDING);
    task_cancel(waiting);
    let_others_run();
    ck_assert_int_eq(begun, -ECANCELED);
}

TASK_TEST(a_wake_up_is_not_lost_to_a_later_cancellation)
{
    int result = PENDING;
    struct task *task = task_spawn(wait_into, &result);

    let_others_run();
    waitq_wake_one(&queue);
    task_cancel(task);
    let_others_run();
    ck_assert_int_eq(result, 0);
}

TASK_TEST(an_uncancellable_wait_goes_on)
{
    struct task *task = task_spawn(wait_then_note, "a");

    let_others_run();
    task_cancel(task);
    let_others_run();
    ck_assert_str_eq(events, "");
    ck_assert(waitq_wake_one(&queue));
}

static int on_another_thread(void *main_thread)
{
    return gettid() != *(pid_t *)main_thread ? 42 : 0;
}

TASK_TEST(a_cancelled_task_cannot_sleep_but_can_offload)
{
    pid_t self = gettid();

    ck_assert(!task_cancelled());
    task_cancel(task_self());
    ck_assert(task_cancelled());
    ck_assert_int_eq(task_sleep(MINUTE), -ECANCELED);
    ck_assert_int_eq(task_sleep(MINUTE), -ECANCELED);
    ck_assert_int_eq(task_offload(on_another_thread, &self), 42);
}

static TASK_FN void keep_a_stack_across_a_sleep(void *intact)
{
    struct task *volatile marks[512];

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        marks[i] = task_self();
    if (task_sleep(0) == 0 && marks[0] == task_self() && marks[511] == task_self())
        ++*(int *)intact;
    task_cancel(task_self());
}

TASK_TEST(many_tasks_have_their_own_stacks_and_are_reused_uncancelled)
{
    for (int round = 0; round < 3; round++) {
        int intact = 0;

        for (int i = 0; i < 200; i++)
            task_spawn(keep_a_stack_across_a_sleep, &intact);
        let_others_run();
        ck_assert_int_eq(intact, 200);
    }
}

static void respawn_until(void *stop)
{
    if (!*(bool *)stop)
        task_spawn(respawn_until, stop);
}

TASK_TEST(tasks_that_are_always_ready_do_not_starve_the_loop)
{
    bool stop = false;

    task_spawn(respawn_until, &stop);
    ck_assert_int_eq(task_sleep(2 * MILLISECOND), 0);
    stop = true;
    let_others_run();
}

static TASK_FN void sleep_then_note(void *event)
{
    task_sleep(2 * MILLISECOND);
    note(event);
}

static void spawn_a_sleeper(void *event)
{
    task_spawn(sleep_then_note, event);
}

START_TEST(the_loop_runs_until_every_task_has_ended)
{
    task_run_main(spawn_a_sleeper, "a");
    ck_assert_str_eq(events, "a");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("task");
    TCase *tcase = tcase_create("task");

    tcase_add_test(tcase, spawned_tasks_run_later_and_in_order);
    tcase_add_test(tcase, an_entered_task_runs_at_once_until_it_yields);
    tcase_add_test(tcase, waiters_wake_in_order_of_arrival);
    tcase_add_test(tcase, a_wait_that_times_out_leaves_the_queue);
    tcase_add_test(tcase, a_sleep_counts_from_now_though_the_loop_has_been_busy);
    tcase_add_test(tcase, a_huge_timeout_does_not_wrap_round);
    tcase_add_test(tcase, cancelling_ends_a_wait_whether_or_not_it_has_begun);
    tcase_add_test(tcase, a_wake_up_is_not_lost_to_a_later_cancellation);
    tcase_add_test(tcase, an_uncancellable_wait_goes_on);
    tcase_add_test(tcase, a_cancelled_task_cannot_sleep_but_can_offload);
    tcase_add_test(tcase, many_tasks_have_their_own_stacks_and_are_reused_uncancelled);
    tcase_add_test(tcase, tasks_that_are_always_ready_do_not_starve_the_loop);
    tcase_add_test(tcase, the_loop_runs_until_every_task_has_ended);
    suite_add_tcase(suite, tcase);
    return suite;
}
