#include "store/gcs/api/layout.h"
#include "suite.h"

#include <errno.h>

static int fetches;
static int fetch_result;

static TASK_FN int fetch(void *arg, struct layout *layout)
{
    fetches++;
    layout->has_folders = true;
    return task_sleep(MILLISECOND) ?: fetch_result;
}

static struct layout_cache cache = {.fetch = fetch};

static TASK_FN int expect_folders(void *arg)
{
    struct layout layout;
    int result = layout_get(&cache, &layout);

    ck_assert(result < 0 || layout.has_folders);
    return result;
}

static TASK_FN void ask_side_by_side(void *arg)
{
    struct task_group group = {0};

    task_cancel(task_group_spawn(&group, expect_folders, NULL));
    task_group_spawn(&group, expect_folders, NULL);
    task_group_spawn(&group, expect_folders, NULL);
    ck_assert_int_eq(task_group_join(&group), -ECANCELED);
    ck_assert_int_eq(expect_folders(NULL), 0);
    layout_cache_clear(&cache);
}

START_TEST(callers_share_one_lookup_even_if_the_first_is_cancelled)
{
    task_run_main(ask_side_by_side, NULL);
    ck_assert_int_eq(fetches, 1);
}
END_TEST

static TASK_FN void fail_then_succeed(void *arg)
{
    struct layout layout;

    fetch_result = -EIO;
    ck_assert_int_eq(layout_get(&cache, &layout), 0);
    ck_assert(!layout.has_folders);
    fetch_result = 0;
    ck_assert_int_eq(expect_folders(NULL), 0);
    layout_cache_clear(&cache);
}

START_TEST(a_failure_is_flat_and_is_not_remembered)
{
    task_run_main(fail_then_succeed, NULL);
    ck_assert_int_eq(fetches, 2);
}
END_TEST

static TASK_FN void change_in_a_burst(void *arg)
{
    fetch_result = -EIO;
    layout_prefetch(&cache);
    task_group_join(&cache.lookups);
    for (int i = 0; i < 10; i++)
        ck_assert_int_eq(layout_refresh(&cache), 0);
    layout_cache_clear(&cache);
}

START_TEST(a_burst_of_changes_asks_again_once)
{
    task_run_main(change_in_a_burst, NULL);
    ck_assert_int_eq(fetches, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("layout");
    TCase *tcase = tcase_create("layout");

    tcase_add_test(tcase, callers_share_one_lookup_even_if_the_first_is_cancelled);
    tcase_add_test(tcase, a_failure_is_flat_and_is_not_remembered);
    tcase_add_test(tcase, a_burst_of_changes_asks_again_once);
    suite_add_tcase(suite, tcase);
    return suite;
}
