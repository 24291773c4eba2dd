#include "cli/daemon.h"

#include "base/environment.h"
#include "base/log.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Scripts written for gcsfuse wait for these words. */
#define MOUNTED_MESSAGE "File system has been successfully mounted."

/* The one byte that the child sends. It prints a failure itself, on the stderr they share. */
enum verdict {
    VERDICT_NONE,
    VERDICT_READY,
    VERDICT_FAILED
};

static int parent_fd = -1;
static int null_fd = -1;
static int crash_fd = -1;
static bool has_stderr = true;
static pid_t child;

static void print_failure(const char *line)
{
    g_autofree char *safe = log_one_line(line);

    fprintf(stderr, "gcsfuse: %s\n", safe);
}

static G_NORETURN void fail_to_detach(const char *step)
{
    fprintf(stderr, "gcsfuse: cannot go into the background: %s: %s; try --foreground\n", step,
            g_strerror(errno));
    _exit(EXIT_FAILURE);
}

static void forward_signal(int number)
{
    kill(child, number);
}

static void explain_silent_death(int status)
{
    g_autofree char *how = WIFSIGNALED(status)
                               ? g_strdup(g_strsignal(WTERMSIG(status)))
                               : g_strdup_printf("exit status %d", WEXITSTATUS(status));

    fprintf(stderr,
            "gcsfuse: the daemon ended before the mount was ready (%s); "
            "run with --foreground to see its log\n",
            how);
}

static int await_child(int fd)
{
    char verdict = VERDICT_NONE;
    int status = 0;

    /* Otherwise Ctrl-C would leave the child to mount later, unasked. */
    signal(SIGINT, forward_signal);
    signal(SIGTERM, forward_signal);

    if (TEMP_FAILURE_RETRY(read(fd, &verdict, 1)) == 1 && verdict == VERDICT_READY) {
        puts(MOUNTED_MESSAGE);
        fflush(stdout);
        return EXIT_SUCCESS;
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (verdict != VERDICT_FAILED)
        explain_silent_death(status);
    return EXIT_FAILURE;
}

/* Relative paths in the environment must keep their meaning once we leave the directory. */
static void anchor_environment(void)
{
    static const char *const names[] = {"GOOGLE_APPLICATION_CREDENTIALS",
                                        "CLOUDSDK_CONFIG",
                                        "SSL_CERT_FILE",
                                        "SSL_CERT_DIR",
                                        "AWS_CONFIG_FILE",
                                        "AWS_SHARED_CREDENTIALS_FILE",
                                        "AWS_WEB_IDENTITY_TOKEN_FILE",
                                        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *path = environment_get(names[i]);
        if (path && !g_path_is_absolute(path)) {
            g_autofree char *absolute = g_canonicalize_filename(path, NULL);
            setenv(names[i], absolute, true);
        }
    }
}

void daemon_fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

void daemon_detach(void)
{
    int fds[2];

    null_fd = open("/dev/null", O_RDWR);
    if (null_fd < 0)
        fail_to_detach("/dev/null");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
        fail_to_detach("socketpair");

    fflush(NULL);
    child = fork();
    if (child < 0)
        fail_to_detach("fork");
    if (child > 0) {
        close(fds[1]);
        _exit(await_child(fds[0]));
    }

    close(fds[0]);
    parent_fd = fds[1];
    anchor_environment();
    if (setsid() < 0 || chdir("/") < 0)
        fail_to_detach("new session");
}

void daemon_keep_stderr(const char *log_file)
{
    if (parent_fd < 0 || !log_file || path_descriptor(log_file) >= 0 ||
        g_str_has_prefix(log_file, "/dev/std") || !g_file_test(log_file, G_FILE_TEST_IS_REGULAR))
        return;

    g_autofree char *path = g_strconcat(log_file, ".stderr", NULL);

    crash_fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW, 0644);
    if (crash_fd < 0)
        log_warning("Cannot open %s: %s.", path, g_strerror(errno));
}

static void tell_parent(char verdict)
{
    if (parent_fd < 0)
        return;
    send(parent_fd, &verdict, 1, MSG_NOSIGNAL);
    close(parent_fd);
    parent_fd = -1;
}

static void let_go_of_terminal(void)
{
    /* Whoever captures the command's output waits until every copy of it is closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    close(null_fd);
    if (crash_fd >= 0) {
        dup2(crash_fd, STDERR_FILENO);
        close(crash_fd);
    }
    has_stderr = false;
}

void daemon_report_ready(void)
{
    log_info(MOUNTED_MESSAGE);
    if (parent_fd >= 0)
        let_go_of_terminal();
    tell_parent(VERDICT_READY);
}

void daemon_step_back(void)
{
    if (parent_fd < 0)
        return;
    let_go_of_terminal();
    close(parent_fd);
    parent_fd = -1;
}

void daemon_report_failure(const char *line)
{
    if (has_stderr)
        print_failure(line);
    else
        log_error("%s", line);
    tell_parent(VERDICT_FAILED);
}
