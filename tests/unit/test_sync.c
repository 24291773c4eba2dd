#include "base/sync.h"
#include "task_test.h"

#include <errno.h>

static struct task_mutex mutex;
static struct task_semaphore semaphore;
static struct waitq gate;
static char events[64];
static int running, most_running, ended;

static void note(const char *event)
{
    g_strlcat(events, event, sizeof events);
}

static TASK_FN void note_twice_under_the_lock(void *event)
{
    task_mutex_lock(&mutex);
    note(event);
    task_sleep(0);
    note(event);
    task_mutex_unlock(&mutex);
}

TASK_TEST(a_mutex_is_held_across_yields_and_nobody_overtakes)
{
    task_mutex_lock(&mutex);
    task_spawn(note_twice_under_the_lock, "a");
    task_cancel(task_spawn(note_twice_under_the_lock, "b"));
    let_others_run();
    ck_assert_str_eq(events, "");
    task_mutex_unlock(&mutex);
    note_twice_under_the_lock("c");
    ck_assert_str_eq(events, "aabbcc");
    ck_assert(!mutex.locked);
}

static TASK_FN void acquire_and_note(void *event)
{
    note(task_semaphore_acquire(&semaphore) == 0 ? event : "-");
}

TASK_TEST(a_freed_place_goes_to_the_first_waiter)
{
    semaphore.available = 1;
    task_spawn(acquire_and_note, "a");
    task_spawn(acquire_and_note, "b");
    task_spawn(acquire_and_note, "c");
    let_others_run();
    ck_assert_str_eq(events, "a");
    task_semaphore_release(&semaphore);
    ck_assert(!task_semaphore_try_acquire(&semaphore));
    let_others_run();
    ck_assert_str_eq(events, "ab");
    task_semaphore_release(&semaphore);
    task_semaphore_release(&semaphore);
    ck_assert(task_semaphore_try_acquire(&semaphore));
    ck_assert(!task_semaphore_try_acquire(&semaphore));
}

TASK_TEST(cancellation_loses_no_place)
{
    struct task *early = task_spawn(acquire_and_note, "a");
    struct task *late = task_spawn(acquire_and_note, "b");

    let_others_run();
    task_cancel(early);
    task_semaphore_release(&semaphore);
    task_cancel(late);
    let_others_run();
    ck_assert_str_eq(events, "-b");
    ck_assert_uint_eq(semaphore.available, 0);
}

static TASK_FN int work(void *result)
{
    running++;
    most_running = MAX(most_running, running);
    task_sleep(0);
    running--;
    ended++;
    return result ? *(int *)result : 0;
}

TASK_TEST(a_group_keeps_to_its_limit)
{
    struct task_group group = {.limit = 3};

    for (int i = 0; i < 20; i++)
        task_group_spawn_in_turn(&group, work, NULL);
    ck_assert_int_eq(task_group_join(&group), 0);
    ck_assert_int_eq(most_running, 3);
    ck_assert_int_eq(ended, 20);
}

TASK_TEST(a_group_reports_its_first_failure_and_lets_the_rest_finish)
{
    struct task_group group = {0};
    int results[] = {0, -EIO, -ENOENT, 0};

    ck_assert_int_eq(task_group_join(&group), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        task_group_spawn(&group, work, &results[i]);
    ck_assert_int_eq(task_group_join(&group), -EIO);
    ck_assert_int_eq(most_running, 4);
    ck_assert_int_eq(ended, 4);
}

static TASK_FN int sleep_long(void *unused)
{
    return task_sleep(MINUTE);
}

TASK_TEST(cancelling_a_group_cancels_every_child)
{
    struct task_group group = {0};

    task_group_spawn(&group, sleep_long, NULL);
    let_others_run();
    task_group_spawn(&group, sleep_long, NULL);
    task_group_cancel(&group);
    ck_assert_int_eq(task_group_join(&group), -ECANCELED);
}

static TASK_FN int clean_up_slowly(void *unused)
{
    int result = task_sleep(MINUTE);

    note("c");
    waitq_wait_uncancellable(&gate);
    return result;
}

static TASK_FN void join_two_children(void *group)
{
    task_group_spawn_in_turn(group, clean_up_slowly, NULL);
    task_group_spawn_in_turn(group, clean_up_slowly, NULL);
    ck_assert_int_eq(task_group_join(group), -ECANCELED);
    note("j");
}

TASK_TEST(a_cancelled_parent_cancels_its_children_and_waits_for_them)
{
    for (unsigned limit = 0; limit <= 1; limit++) {
        struct task_group group = {.limit = limit};
        struct task *parent = task_spawn(join_two_children, &group);

        events[0] = '\0';
        let_others_run();
        task_cancel(parent);
        let_others_run();
        ck_assert(waitq_wake_one(&gate));
        let_others_run();
        ck_assert_str_eq(events, "cc");
        ck_assert(waitq_wake_one(&gate));
        let_others_run();
        ck_assert_str_eq(events, "ccj");
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("sync");
    TCase *tcase = tcase_create("sync");

    tcase_add_test(tcase, a_mutex_is_held_across_yields_and_nobody_overtakes);
    tcase_add_test(tcase, a_freed_place_goes_to_the_first_waiter);
    tcase_add_test(tcase, cancellation_loses_no_place);
    tcase_add_test(tcase, a_group_keeps_to_its_limit);
    tcase_add_test(tcase, a_group_reports_its_first_failure_and_lets_the_rest_finish);
    tcase_add_test(tcase, cancelling_a_group_cancels_every_child);
    tcase_add_test(tcase, a_cancelled_parent_cancels_its_children_and_waits_for_them);
    suite_add_tcase(suite, tcase);
    return suite;
}
