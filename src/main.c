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
#include "program/rehearsal.h"
#include "program/succession/supervisor.h"

struct program {
    struct options options;
    struct succession succession;
    struct deed deed;
    GError *error; /* why it could not start */
    bool failed;
};

static TASK_FN void run(void *arg)
{
    struct program *program = arg;

    program->failed =
        !run_mount(&program->options, &program->succession, &program->deed, &program->error);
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

static void serve(struct program *program)
{
    if (!log_open(&program->options.log, &program->error))
        return;
    daemon_keep_stderr(program->options.log.file);
    options_log_ignored(&program->options);
    if (address_space_fit(&program->options.memory_limit_mib, MEMORY_LIMIT_MIN_MIB,
                          &program->error))
        task_run_main(run, program);
}

static void start(struct program *program)
{
    const struct options *options = &program->options;

    if (options->check) {
        prepare_process();
        task_run_main(check, program);
        return;
    }
    mount_point_clear_dead(options->mount_point);
    if (!paths_check(options, &program->error))
        return;
    deed_draw_up(&program->deed);
    if (!options->foreground)
        daemon_detach();
    prepare_process();
    if (!options->supervise || supervisor_start(options, &program->succession, &program->error))
        serve(program);
}

/* Nothing here may look at the mount point, which has nobody to answer. */
static void take_over(struct program *program, int argc, char **argv)
{
    struct succession *succession = &program->succession;
    g_autofree char *deed = g_strdup_printf("/proc/self/fd/%d", succession->deed);
    bool is_new = succession_is_reload(succession) && !succession->mishap;

    prepare_process();
    if (deed_read(&program->deed, deed, is_new, &program->error) &&
        options_parse(&program->options, argc, argv, &program->error) == OPTIONS_RUN &&
        deed_permits(&program->deed, &program->options, &program->error))
        serve(program);
    if (!program->error)
        return;
    log_error("Cannot take over the mount: %s", program->error->message);
    /* The estate is untouched, so the last program can have it back. */
    if (is_new) {
        succession->mishap = g_strdup(program->error->message);
        succession_exec(succession, NULL, NULL);
    }
}

int main(int argc, char **argv)
{
    struct program program = {0};
    bool passed;

    daemon_fill_standard_streams();
    if (rehearsal_run(argv, &passed))
        return passed ? EXIT_SUCCESS : EXIT_FAILURE;
    succession_init(&program.succession, argv);
    if (succession_is_due(&program.succession))
        take_over(&program, argc, argv);
    else if (!commands_run(argv, &program.error) && !recover_run(argv, &program.error) &&
             options_parse(&program.options, argc, argv, &program.error) == OPTIONS_RUN)
        start(&program);

    bool failed = program.error != NULL;

    if (failed)
        daemon_report_failure(program.error->message);
    log_close();
    g_clear_error(&program.error);
    options_clear(&program.options);
    deed_clear(&program.deed);
    succession_clear(&program.succession);
    return failed || program.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
