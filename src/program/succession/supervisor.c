#include "program/succession/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "cli/daemon.h"
#include "kernel/dispatcher/in_flight.h"
#include "kernel/mount_point.h"

/* So many deaths within so long end the mount. */
#define MOST_DEATHS 5
#define DEATHS_WITHIN MINUTE
#define LOOK_INTERVAL_MS 500

/* A message is one byte. With descriptors it entrusts them, and without it dismisses. */
union enclosure {
    struct cmsghdr header;
    char space[CMSG_SPACE(SUPERVISED_DESCRIPTORS * sizeof(int))];
};

struct supervisor {
    const struct options *options;
    struct succession *succession;
    char *real_path; /* NULL if the mount is someone else's to take down */
    int socket;
    int signals;
    sigset_t first_mask;
    pid_t daemon;
    bool holds_mount;
    bool stopping;
    int64_t died_at[MOST_DEATHS]; /* a ring */
    unsigned deaths;
};

void supervisor_entrust(struct succession *succession)
{
    union enclosure enclosure = {
        .header = {CMSG_LEN(SUPERVISED_DESCRIPTORS * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &enclosure,
                             .msg_controllen = sizeof enclosure};

    for (unsigned i = 0; i < SUPERVISED_DESCRIPTORS; i++)
        ((int *)CMSG_DATA(&enclosure.header))[i] = *succession_descriptor(succession, i);
    if (succession->supervisor >= 0 && sendmsg(succession->supervisor, &message, MSG_NOSIGNAL) < 0)
        log_warning("Cannot reach the supervisor: %s.", g_strerror(errno));
}

void supervisor_dismiss(const struct succession *succession)
{
    if (succession->supervisor >= 0)
        send(succession->supervisor, "", 1, MSG_NOSIGNAL);
}

static void let_go(struct supervisor *supervisor)
{
    for (unsigned i = 0; supervisor->holds_mount && i < SUPERVISED_DESCRIPTORS; i++)
        close(*succession_descriptor(supervisor->succession, i));
    supervisor->holds_mount = false;
}

static bool receive_message(struct supervisor *supervisor)
{
    union enclosure enclosure;
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &enclosure,
                             .msg_controllen = sizeof enclosure};

    if (recvmsg(supervisor->socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0)
        return false;
    let_go(supervisor);
    supervisor->holds_mount = message.msg_controllen == sizeof enclosure;
    for (unsigned i = 0; supervisor->holds_mount && i < SUPERVISED_DESCRIPTORS; i++)
        *succession_descriptor(supervisor->succession, i) =
            ((int *)CMSG_DATA(&enclosure.header))[i];
    daemon_keep_stderr(supervisor->options->log.file);
    daemon_step_back();
    return true;
}

static void relay_signals(struct supervisor *supervisor)
{
    struct signalfd_siginfo received;

    while (read(supervisor->signals, &received, sizeof received) > 0) {
        if (received.ssi_signo != SIGCHLD) {
            supervisor->stopping = true;
            kill(supervisor->daemon, RELAYED_STOP_SIGNAL);
        }
    }
}

/* Returns as waitpid does. */
static int await_death(struct supervisor *supervisor)
{
    const struct session_descriptors *held = &supervisor->succession->session;
    struct pollfd news[] = {{supervisor->socket, POLLIN}, {supervisor->signals, POLLIN}};
    unsigned looks_at_corpse = 0;
    int status = 0;

    for (bool has_died = false; !has_died;) {
        bool is_quiet = poll(news, G_N_ELEMENTS(news), LOOK_INTERVAL_MS) == 0;

        relay_signals(supervisor);
        has_died = waitpid(supervisor->daemon, &status, WNOHANG) != 0;
        while (receive_message(supervisor))
            continue;
        looks_at_corpse += is_quiet && !has_died && process_is_exiting(supervisor->daemon);
        if (looks_at_corpse > 1 && supervisor->holds_mount && !has_died)
            in_flight_unlock_pages(held->in_flight, held->fuse);
    }
    return status;
}

/* Returns as fork does. */
static pid_t fork_daemon(struct supervisor *supervisor)
{
    pid_t parent = getpid();

    fflush(NULL);
    supervisor->daemon = fork();
    if (supervisor->daemon != 0)
        return supervisor->daemon;
    close(supervisor->socket);
    close(supervisor->signals);
    g_clear_pointer(&supervisor->real_path, g_free);
    sigprocmask(SIG_SETMASK, &supervisor->first_mask, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    /* Without it, systemd's watchdog is any process's to feed. */
    g_unsetenv("WATCHDOG_PID");
    return 0;
}

static char *describe_death(int status)
{
    if (WIFSIGNALED(status))
        return g_strdup_printf("died of signal %d (%s)", WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    return g_strdup_printf("ended with status %d", WEXITSTATUS(status));
}

/* Counts a death. */
static bool dies_too_often(struct supervisor *supervisor)
{
    int64_t now = g_get_monotonic_time();

    supervisor->died_at[supervisor->deaths++ % MOST_DEATHS] = now;
    return supervisor->deaths >= MOST_DEATHS &&
           now - supervisor->died_at[supervisor->deaths % MOST_DEATHS] < DEATHS_WITHIN;
}

static G_NORETURN void end_mount(struct supervisor *supervisor, const char *circumstance)
{
    log_open(&supervisor->options->log, NULL);
    log_error("The daemon %s %s, so the mount on %s ends.", supervisor->succession->mishap,
              circumstance, supervisor->options->mount_point);
    log_close();
    let_go(supervisor);
    if (supervisor->real_path)
        mount_point_clear_dead(supervisor->real_path);
    _exit(EXIT_FAILURE);
}

static void restart(struct supervisor *supervisor, int status)
{
    g_free(supervisor->succession->mishap);
    supervisor->succession->mishap = describe_death(status);
    if (supervisor->stopping)
        end_mount(supervisor, "as it was stopping");
    if (dies_too_often(supervisor))
        end_mount(supervisor, "and has failed " G_STRINGIFY(MOST_DEATHS) " times within a minute");
    if (fork_daemon(supervisor) < 0)
        end_mount(supervisor, "and no process can be made for another");
    if (supervisor->daemon == 0)
        _exit(-succession_exec(supervisor->succession, NULL, NULL));
}

static G_NORETURN void supervise(struct supervisor *supervisor)
{
    int status;

    /* Until the daemon has mounted, its failure must end the connection. */
    if (supervisor->options->mount_fd >= 0)
        close(supervisor->options->mount_fd);
    while (status = await_death(supervisor), supervisor->holds_mount)
        restart(supervisor, status);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static int catch_signals(sigset_t *first_mask)
{
    sigset_t caught;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigprocmask(SIG_BLOCK, &caught, first_mask);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool make_shared_files(struct session_descriptors *files)
{
    files->in_flight = memfd_create("gcsfuse-requests", MFD_CLOEXEC);
    files->records[0] = memfd_create("gcsfuse-record", MFD_CLOEXEC);
    files->records[1] = memfd_create("gcsfuse-record", MFD_CLOEXEC);
    return files->in_flight >= 0 && files->records[0] >= 0 && files->records[1] >= 0;
}

bool supervisor_start(const struct options *options, struct succession *succession, GError **error)
{
    struct supervisor supervisor = {options, succession};
    int ends[2];

    supervisor.signals = catch_signals(&supervisor.first_mask);
    if (supervisor.signals >= 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        supervisor.socket = ends[0];
        succession->supervisor = ends[1];
        supervisor.real_path = options->mount_fd < 0 ? realpath(options->mount_point, NULL) : NULL;
        if (fork_daemon(&supervisor) > 0)
            supervise(&supervisor);
        if (supervisor.daemon == 0 && make_shared_files(&succession->session))
            return true;
    }
    g_free(supervisor.real_path);
    return fail_with(error, errno, "cannot start a supervisor: %s; try --supervise=false",
                     g_strerror(errno));
}
