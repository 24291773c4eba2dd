#include <unistd.h>

#include "base/metrics_text.h"
#include "cli/commands/commands.h"
#include "cli/commands/stats_format.h"
#include "net/metrics_listener.h"
#include "task_test.h"

static void assert_has(const GString *text, const char *part)
{
    ck_assert_msg(strstr(text->str, part), "no %s", part);
}

START_TEST(a_bucket_includes_its_bound_and_all_below)
{
    g_autoptr(GString) page = g_string_new(NULL);

    metrics_count_request(GCS_StatObject, 100 * MILLISECOND);
    metrics_count_request(GCS_StatObject, 100 * MILLISECOND + 1);
    metrics_count_request(GCS_StatObject, 1000 * SECOND);
    metrics_render(page);
    assert_has(page, "{gcs_method=\"StatObject\",le=\"50\"} 0\n");
    assert_has(page, "{gcs_method=\"StatObject\",le=\"100\"} 1\n");
    assert_has(page, "{gcs_method=\"StatObject\",le=\"500000\"} 2\n");
    assert_has(page, "{gcs_method=\"StatObject\",le=\"+Inf\"} 3\n");
    assert_has(page, "gcs_request_latencies_sum{gcs_method=\"StatObject\"} 1000200.001\n");
}
END_TEST

START_TEST(large_bounds_are_spelt_as_go_spells_them)
{
    g_autoptr(GString) page = g_string_new(NULL);

    metrics_count_read_size(MIB);
    metrics_count_file_cache_read(true, READ_TYPE_Random, 5, SECOND);
    metrics_render(page);
    assert_has(page, "read_block_sizes_bucket{le=\"1.048576e+06\"} 1\n");
    assert_has(page, "file_cache_read_latencies_bucket{cache_hit=\"true\",le=\"1e+06\"} 1\n");
    assert_has(page, "file_cache_read_count{cache_hit=\"true\",read_type=\"Random\"} 1\n");
}
END_TEST

START_TEST(a_rate_covers_the_time_between_two_summaries)
{
    struct metrics_summary before = {.taken_at = SECOND, .bytes_read = MIB};
    struct metrics_summary now = {.taken_at = 3 * SECOND, .bytes_read = 9 * MIB};
    g_autoptr(GString) screen = g_string_new(NULL);
    json_t *report = metrics_summary_to_json(&now);

    stats_format(screen, report, &before, "bucket");
    json_decref(report);
    assert_has(screen, "9.0 MiB      4.0 MiB/s\n");
}
END_TEST

static char *mounting[][4] = {
    {"gcsfuse", "stats", "/"},
    {"gcsfuse", "stats", "/usr/bin"},
    {"gcsfuse", "stats", "/no/such"},
    {"gcsfuse", "stats", "--help"},
    {"gcsfuse", "stats"},
};

START_TEST(without_a_mount_of_ours_stats_is_a_bucket)
{
    GError *error = NULL;

    ck_assert(!commands_run(mounting[_i], &error));
    ck_assert_ptr_null(error);
}
END_TEST

static struct sockaddr_in free_address(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert_int_eq(bind(probe, (struct sockaddr *)&address, length), 0);
    getsockname(probe, (struct sockaddr *)&address, &length);
    close(probe);
    return address;
}

TASK_TEST(a_trickle_of_bytes_does_not_extend_a_clients_time)
{
    struct sockaddr_in address = free_address();
    struct metrics_listener *listener =
        metrics_listener_new(ntohs(address.sin_port), 50 * MILLISECOND, NULL);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    int sent = 0;

    ck_assert_int_eq(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    while (sent < 200 && send(client, "x", 1, MSG_NOSIGNAL) == 1) {
        sent++;
        task_sleep(5 * MILLISECOND);
    }
    ck_assert_int_lt(sent, 200);
    close(client);
    metrics_listener_free(listener);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics");
    TCase *tcase = tcase_create("metrics");

    tcase_add_test(tcase, a_bucket_includes_its_bound_and_all_below);
    tcase_add_test(tcase, large_bounds_are_spelt_as_go_spells_them);
    tcase_add_test(tcase, a_rate_covers_the_time_between_two_summaries);
    tcase_add_loop_test(tcase, without_a_mount_of_ours_stats_is_a_bucket, 0,
                        G_N_ELEMENTS(mounting));
    tcase_add_test(tcase, a_trickle_of_bytes_does_not_extend_a_clients_time);
    suite_add_tcase(suite, tcase);
    return suite;
}
