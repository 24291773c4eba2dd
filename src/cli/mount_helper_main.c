/* mount.gcsfuse and mount.fuse.gcsfuse: becomes the daemon that an fstab line describes. */
#include "base/error.h"
#include "cli/daemon.h"
#include "cli/mount_helper.h"
#include "cli/options.h"

#include <stdio.h>
#include <unistd.h>

/* Beside this program, as in a build tree, or else where it was installed: mount(8) may give
 * no PATH. */
static char *find_daemon(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ?: "/");
    g_autofree char *beside = g_build_filename(folder, "gcsfuse", NULL);

    return g_find_program_in_path(beside) ?: g_strdup(GCSFUSE_BINDIR "/gcsfuse");
}

static void show_command(const char *program, char **command)
{
    printf("Calling %s", program);
    for (char **word = command + 1; *word; word++) {
        /* Its query may be a secret. */
        g_autofree char *safe =
            log_one_line(g_str_has_prefix(*word, "--token-url=") ? "--token-url=..." : *word);

        printf(" %s", safe);
    }
    printf("\n");
    fflush(stdout);
}

static bool check_command(char **command, GError **error)
{
    struct options options;
    enum options_outcome outcome =
        options_parse(&options, (int)g_strv_length(command), command, error);

    options_clear(&options);
    return outcome != OPTIONS_INVALID;
}

static bool run(const struct mount_helper_call *call, GError **error)
{
    g_autofree char *program = find_daemon();
    g_auto(GStrv) environment = mount_helper_environment(environ);

    if (call->verbose)
        show_command(program, call->command);
    if (call->only_check)
        return check_command(call->command, error);
    execve(program, call->command, environment);
    return fail_with(error, errno, "cannot run %s: %s; install gcsfuse again", program,
                     g_strerror(errno));
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    struct mount_helper_call call;
    bool succeeded = mount_helper_translate(argc, argv, &call, &error) && run(&call, &error);

    if (!succeeded)
        daemon_report_failure(error->message);
    g_strfreev(call.command);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
