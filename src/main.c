/* Reads the command line, prepares the process, and runs what was asked for. */
#include <malloc.h>
#include <sys/resource.h>

#include "base/address_space.h"
#include "cli/commands/commands.h"
#include "cli/daemon.h"
#include "cli/memory_limit.h"
#include "cli/paths.h"
#include "kernel/mount_point.h"
#include "program/check.h"
#include "program/mount.h"
#include "program/recover.h"

struct program {
    struct options options;
    GError *error; /* why it could not start */
    bool failed;
};

static TASK_FN void run(void *arg)
{
    struct program *program = arg;

    program->failed = !run_mount(&program->options, &program->error);
}

static TASK_FN void check(void *arg)
{
    struct program *program = arg;

    program->failed = !run_check(&program->options);
}

static void prepare_process(void)
{
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    /* Dying of these would leave a dead mount. gcsfuse's users send the last two for profiles. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);

    /* Fixed thresholds and few arenas keep freed heap from piling up past the memory limit. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static void start(struct program *program)
{
    if (program->options.check) {
        prepare_process();
        task_run_main(check, program);
        return;
    }
    mount_point_clear_dead(program->options.mount_point);
    if (!paths_check(&program->options, &program->error))
        return;
    if (!program->options.foreground)
        daemon_detach();
    if (!log_open(&program->options.log, &program->error))
        return;
    daemon_keep_stderr(program->options.log.file);
    options_log_ignored(&program->options);
    prepare_process();
    if (address_space_fit(&program->options.memory_limit_mib, MEMORY_LIMIT_MIN_MIB,
                          &program->error))
        task_run_main(run, program);
}

int main(int argc, char **argv)
{
    struct program program = {0};

    daemon_fill_standard_streams();
    if (!commands_run(argv, &program.error) && !recover_run(argv, &program.error) &&
        options_parse(&program.options, argc, argv, &program.error) == OPTIONS_RUN)
        start(&program);

    bool failed = program.error != NULL;

    if (failed)
        daemon_report_failure(program.error->message);
    log_close();
    g_clear_error(&program.error);
    options_clear(&program.options);
    return failed || program.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
