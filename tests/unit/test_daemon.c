#include "cli/daemon.h"
#include "suite.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void become_ready(void)
{
    g_autofree char *directory = g_get_current_dir();

    if (getsid(0) == getpid() && g_str_equal(directory, "/") &&
        g_str_equal(getenv("GOOGLE_APPLICATION_CREDENTIALS"), "/usr/key.json"))
        daemon_report_ready();
    g_printerr("this must not reach the command's output");
}

static void report_failure(void)
{
    daemon_report_failure("no\nbucket");
}

static void die_silently(void)
{
    (void)raise(SIGKILL);
}

static const struct {
    void (*daemon)(void);
    int status;
    const char *output;
} cases[] = {
    {become_ready, 0, "File system has been successfully mounted.\n"},
    {report_failure, 1, "gcsfuse: no\\nbucket\n"},
    {die_silently, 1,
     "gcsfuse: the daemon ended before the mount was ready (Killed); "
     "run with --foreground to see its log\n"},
};

START_TEST(command_reports_the_fate_of_its_daemon)
{
    char output[256] = "";
    int fds[2], status;

    ck_assert_int_eq(pipe(fds), 0);
    ck_assert_int_eq(chdir("/usr"), 0);
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json", 1);
    pid_t command = fork();
    if (command == 0) {
        dup2(fds[1], STDOUT_FILENO);
        dup2(fds[1], STDERR_FILENO);
        daemon_detach();
        cases[_i].daemon();
        _exit(0);
    }
    close(fds[1]);

    FILE *stream = fdopen(fds[0], "r");
    ck_assert_uint_gt(fread(output, 1, sizeof output - 1, stream), 0);
    ck_assert_int_eq(fclose(stream), 0);
    ck_assert_str_eq(output, cases[_i].output);
    ck_assert_int_eq(waitpid(command, &status, 0), command);
    ck_assert_int_eq(status, W_EXITCODE(cases[_i].status, 0));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("daemon");
    TCase *tcase = tcase_create("detach");

    tcase_add_loop_test(tcase, command_reports_the_fate_of_its_daemon, 0, G_N_ELEMENTS(cases));
    suite_add_tcase(suite, tcase);
    return suite;
}
