#include "base/error.h"
#include "base/log.h"
#include "scratch.h"
#include "suite.h"

#include <jansson.h>
#include <sys/socket.h>
#include <unistd.h>

#define AWKWARD "a\nb\r\t\x1b \"q\" \\ é \xff"

static void open_log(char *file, enum log_format format, enum log_severity severity)
{
    struct log_config config = {
        .file = file, .mount_name = "b", .format = format, .severity = severity};

    ck_assert(log_open(&config, NULL));
}

static void assert_log_matches(const char *pattern)
{
    g_autofree char *text = scratch_read("log");

    log_close();
    ck_assert_msg(g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0), "got: %s", text);
}

START_TEST(json_record_has_gcsfuses_shape)
{
    open_log("log", LOG_FORMAT_JSON, SEVERITY_INFO);
    log_warning("%d%%", 5);
    assert_log_matches("^{\"timestamp\":{\"seconds\":\\d+,\"nanos\":\\d+},\"severity\":\"WARNING\","
                       "\"message\":\"5%\",\"mount-id\":\"b-[0-9a-f]{8}\"}\n$");
}
END_TEST

START_TEST(text_record_has_gcsfuses_shape_on_standard_output)
{
    ck_assert(freopen("log", "w", stdout));
    open_log(NULL, LOG_FORMAT_TEXT, SEVERITY_TRACE);
    log_trace("m");
    assert_log_matches("^time=\"\\d\\d/\\d\\d/\\d{4} (0[1-9]|1[012]):\\d\\d:\\d\\d\\.\\d{6}\" "
                       "severity=TRACE message=\"m\" mount-id=b-[0-9a-f]{8}\n$");
}
END_TEST

START_TEST(any_bytes_stay_on_one_line)
{
    open_log("log", LOG_FORMAT_TEXT, SEVERITY_INFO);
    log_info(AWKWARD);
    open_log("log", LOG_FORMAT_JSON, SEVERITY_INFO);
    log_info(AWKWARD);
    log_close();

    g_autofree char *text = scratch_read("log");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    ck_assert_uint_eq(g_strv_length(lines), 3);
    ck_assert(strstr(lines[0], "message=\"a\\nb\\r\\t\\033 \\\"q\\\" \\\\ é \uFFFD\" "));

    json_t *record = json_loads(lines[1], 0, NULL);
    ck_assert_pstr_eq(json_string_value(json_object_get(record, "message")),
                      "a\nb\r\t\x1b \"q\" \\ é \uFFFD");
    json_decref(record);
}
END_TEST

START_TEST(severity_that_is_off_costs_nothing)
{
    int evaluated = 0;

    open_log("log", LOG_FORMAT_TEXT, SEVERITY_OFF);
    log_error("%d", ++evaluated);
    open_log("log", LOG_FORMAT_TEXT, SEVERITY_ERROR);
    log_warning("%d", ++evaluated);
    log_error("%d", ++evaluated);
    assert_log_matches("^[^\n]*severity=ERROR message=\"1\"[^\n]*\n$");
}
END_TEST

static void *log_many(void *unused)
{
    for (int i = 0; i < 100; i++)
        log_info("m");
    return NULL;
}

START_TEST(threads_do_not_mix_their_records)
{
    open_log("log", LOG_FORMAT_TEXT, SEVERITY_INFO);
    GThread *other = g_thread_new("other", log_many, NULL);
    log_many(NULL);
    g_thread_join(other);
    assert_log_matches("^(?:time=\"[^\"]+\" severity=INFO message=\"m\" mount-id=\\S+\n){200}$");
}
END_TEST

START_TEST(dev_fd_may_be_a_socket)
{
    char received[256] = "";
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", fds[0]);
    open_log(path, LOG_FORMAT_TEXT, SEVERITY_INFO);
    log_info("m");
    log_close();
    ck_assert_int_gt(read(fds[1], received, sizeof received - 1), 0);
    ck_assert(strstr(received, "message=\"m\""));
}
END_TEST

START_TEST(full_disk_leaves_errno_alone)
{
    open_log("/dev/full", LOG_FORMAT_JSON, SEVERITY_INFO);
    errno = ESTALE;
    log_error("m");
    ck_assert_int_eq(errno, ESTALE);
    log_close();
}
END_TEST

START_TEST(unwritable_file_is_named)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!log_open(&(struct log_config){.file = "absent/log"}, &error));
    ck_assert(g_error_matches(error, GCSFUSE_ERROR, ENOENT));
    ck_assert(strstr(error->message, "absent/log") && strstr(error->message, "--log-file"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("log");
    TCase *tcase = tcase_create("records");

    tcase_add_checked_fixture(tcase, scratch_enter, scratch_leave);
    tcase_add_test(tcase, json_record_has_gcsfuses_shape);
    tcase_add_test(tcase, text_record_has_gcsfuses_shape_on_standard_output);
    tcase_add_test(tcase, any_bytes_stay_on_one_line);
    tcase_add_test(tcase, severity_that_is_off_costs_nothing);
    tcase_add_test(tcase, threads_do_not_mix_their_records);
    tcase_add_test(tcase, dev_fd_may_be_a_socket);
    tcase_add_test(tcase, full_disk_leaves_errno_alone);
    tcase_add_test(tcase, unwritable_file_is_named);
    suite_add_tcase(suite, tcase);
    return suite;
}
