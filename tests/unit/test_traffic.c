#include "base/traffic.h"
#include "base/unread.h"
#include "cli/commands/stats_format.h"
#include "suite.h"

#define FILES 3
#define SIZE 200

START_TEST(unread_ranges_agree_with_a_flag_for_each_byte)
{
    static struct unread unread;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    bool model[FILES][SIZE] = {0};

    for (int step = 0; step < 5000; step++) {
        int file = g_rand_int_range(random, 0, FILES);
        int start = g_rand_int_range(random, 0, SIZE - 30);
        int end = start + g_rand_int_range(random, 0, 30);
        struct unread_range range = {file / 2, file % 2, start, end};
        bool adds = g_rand_boolean(random);
        uint64_t present = 0;

        for (int i = start; i < end; i++) {
            present += model[file][i];
            model[file][i] = adds;
        }
        if (adds)
            unread_add(&unread, range, SIZE_MAX);
        else
            ck_assert_uint_eq(unread_take(&unread, range, SIZE_MAX), present);
    }
}
END_TEST

START_TEST(the_oldest_ranges_are_forgotten_at_the_bound)
{
    static struct unread unread;

    for (uint64_t i = 0; i < 100; i++)
        unread_add(&unread, (struct unread_range){1, 1, i * 10, i * 10 + 5}, 8);
    ck_assert_uint_eq(unread.forgotten, 460);
    ck_assert_uint_eq(unread_take(&unread, (struct unread_range){1, 1, 0, 920}, 8), 0);
    ck_assert_uint_eq(unread_take(&unread, (struct unread_range){1, 1, 920, 1000}, 8), 40);
    unread_add(&unread, (struct unread_range){1, 1, 0, 1000}, 8);
    for (uint64_t i = 0; i < 100; i++)
        unread_take(&unread, (struct unread_range){1, 1, i * 10, i * 10 + 5}, 8);
    ck_assert_int_eq(g_tree_nnodes(unread.runs), 8);
}
END_TEST

START_TEST(busy_files_outlast_a_crowd_even_if_they_come_late)
{
    traffic_count_read((struct traffic_range){"b", "early", 1, 0, MIB});
    for (int i = 0; i < 8 * TRAFFIC_FILES; i++) {
        g_autofree char *name = g_strdup_printf("small-%d", i);

        traffic_count_read((struct traffic_range){"b", name, 1, 0, 100});
        if (i >= 4 * TRAFFIC_FILES)
            traffic_count_download((struct traffic_range){"b", "late", 1, 0, 10});
    }

    g_autoptr(GPtrArray) files = traffic_busiest(UINT_MAX);
    const struct traffic_file *first = files->pdata[0], *second = files->pdata[1];

    ck_assert_uint_eq(files->len, TRAFFIC_FILES);
    ck_assert_str_eq(first->name, "early");
    ck_assert(first->read == MIB && first->uncounted == 0);
    ck_assert_str_eq(second->name, "late");
    ck_assert(second->downloaded > 1000 && second->uncounted > 0);
}
END_TEST

START_TEST(latency_is_the_mean_and_the_bounds_that_calls_kept_to)
{
    g_autoptr(GString) page = g_string_new(NULL);

    for (int i = 0; i < 98; i++)
        metrics_count_request(GCS_ListObjects, 4 * MILLISECOND);
    metrics_count_request(GCS_ListObjects, 108 * MILLISECOND);
    metrics_count_request(GCS_ListObjects, 700 * MILLISECOND);

    json_t *report = metrics_report();

    stats_format(page, report, NULL, "b");
    json_decref(report);
    ck_assert_msg(
        g_regex_match_simple("ListObjects +A +100 +12.0 ms +5 ms +200 ms\n", page->str, 0, 0), "%s",
        page->str);
}
END_TEST

START_TEST(a_page_is_cut_only_if_it_would_scroll)
{
    g_autoptr(GString) page = g_string_new("1\n2\n3\n4\n");

    stats_fit(page, 0);
    stats_fit(page, 5);
    ck_assert_str_eq(page->str, "1\n2\n3\n4\n");
    stats_fit(page, 4);
    ck_assert(g_str_has_prefix(page->str, "1\n2\n(2 more lines"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("traffic");
    TCase *tcase = tcase_create("traffic");

    tcase_add_test(tcase, unread_ranges_agree_with_a_flag_for_each_byte);
    tcase_add_test(tcase, the_oldest_ranges_are_forgotten_at_the_bound);
    tcase_add_test(tcase, busy_files_outlast_a_crowd_even_if_they_come_late);
    tcase_add_test(tcase, latency_is_the_mean_and_the_bounds_that_calls_kept_to);
    tcase_add_test(tcase, a_page_is_cut_only_if_it_would_scroll);
    suite_add_tcase(suite, tcase);
    return suite;
}
