#include "program/succession/succession.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#define DESCRIPTORS_VARIABLE "GCSFUSE_SUCCESSION"
#define MISHAP_VARIABLE "GCSFUSE_SUCCESSION_MISHAP"
#define RELOAD_VARIABLE "GCSFUSE_SUCCESSION_RELOAD"

int *succession_descriptor(struct succession *succession, unsigned index)
{
    struct session_descriptors *session = &succession->session;
    int *all[SUCCESSION_DESCRIPTORS] = {
        &session->fuse,       &session->in_flight, &session->records[0],    &session->records[1],
        &succession->program, &succession->deed,   &succession->supervisor, &session->estate};

    return all[index];
}

static char *take_variable(const char *name)
{
    char *value = g_strdup(g_getenv(name));

    g_unsetenv(name);
    return value;
}

static void set_inheritable(int fd, bool inheritable)
{
    if (fd >= 0)
        fcntl(fd, F_SETFD, inheritable ? 0 : FD_CLOEXEC);
}

void succession_init(struct succession *succession, char **argv)
{
    g_autofree char *list = take_variable(DESCRIPTORS_VARIABLE);
    g_auto(GStrv) numbers = g_strsplit(list ?: "", ",", -1);

    *succession = (struct succession){.argv = argv,
                                      .mishap = take_variable(MISHAP_VARIABLE),
                                      .reload_id = take_variable(RELOAD_VARIABLE)};
    for (unsigned i = 0; i < SUCCESSION_DESCRIPTORS; i++) {
        int fd = i < g_strv_length(numbers) ? (int)g_ascii_strtoll(numbers[i], NULL, 10) : -1;

        *succession_descriptor(succession, i) = fd;
        set_inheritable(fd, false);
    }
    /* A program that is run by its descriptor may be named after that. */
    if (succession_is_due(succession))
        prctl(PR_SET_NAME, program_invocation_short_name);
}

void succession_clear(struct succession *succession)
{
    g_free(succession->mishap);
    g_free(succession->reload_id);
}

bool succession_is_due(const struct succession *succession)
{
    return succession->deed >= 0;
}

bool succession_is_reload(const struct succession *succession)
{
    return succession->session.estate >= 0;
}

static void set_all_inheritable(struct succession *succession, const GArray *more, bool inheritable)
{
    for (unsigned i = 0; i < SUCCESSION_DESCRIPTORS; i++)
        set_inheritable(*succession_descriptor(succession, i), inheritable);
    for (unsigned i = 0; more && i < more->len; i++)
        set_inheritable(g_array_index(more, int, i), inheritable);
}

static char **environment_for(struct succession *succession)
{
    g_autoptr(GString) list = g_string_new(NULL);
    char **environment = g_get_environ();

    for (unsigned i = 0; i < SUCCESSION_DESCRIPTORS; i++)
        g_string_append_printf(list, "%s%d", i ? "," : "", *succession_descriptor(succession, i));
    if (succession->mishap)
        environment = g_environ_setenv(environment, MISHAP_VARIABLE, succession->mishap, TRUE);
    if (succession->reload_id)
        environment = g_environ_setenv(environment, RELOAD_VARIABLE, succession->reload_id, TRUE);
    return g_environ_setenv(environment, DESCRIPTORS_VARIABLE, list->str, TRUE);
}

int succession_exec(struct succession *succession, const char *path, const GArray *more)
{
    g_auto(GStrv) environment = environment_for(succession);

    set_all_inheritable(succession, more, true);
    if (path)
        execve(path, succession->argv, environment);
    else
        fexecve(succession->program, succession->argv, environment);

    int result = -errno;

    set_all_inheritable(succession, more, false);
    return result;
}
