#include "program/succession/reload.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auth/program.h"
#include "base/error.h"
#include "kernel/succession.h"

#define REHEARSAL_PATIENCE (30 * SECOND)
#define LONGEST_VERDICT (4 * KIB)
#define BUSY_PATIENCE (30 * SECOND)
/* Callers get at least as much time between two pauses as those take. */
#define BETWEEN_PAUSES (700 * MILLISECOND)

static char **rehearsal_command(const struct succession *succession, const struct deed *deed)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_autofree char *flag =
        g_strdup_printf(REHEARSAL_FLAG "/proc/%d/fd/%d", getpid(), succession->deed);

    g_strv_builder_add_many(command, deed->program, flag, NULL);
    for (char **word = succession->argv + 1; *word; word++)
        g_strv_builder_add(command, *word);
    return g_strv_builder_end(command);
}

static TASK_FN bool rehearse(const struct succession *succession, const struct deed *deed,
                             GError **error)
{
    g_auto(GStrv) command = rehearsal_command(succession, deed);
    g_autoptr(GString) verdict = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;
    int status = 0;
    int result =
        program_run(command, NULL, REHEARSAL_PATIENCE, LONGEST_VERDICT, verdict, &status, &failure);

    if (result < 0)
        return fail_with(error, EIO, "cannot try out %s: %s", deed->program,
                         failure ? failure->message : g_strerror(-result));
    if (status == 0 && g_str_equal(verdict->str, REHEARSAL_PASSED))
        return true;
    if (status != 0 && verdict->len > 0)
        return fail_with(error, EINVAL, "%s", g_strchomp(verdict->str));
    return fail_with(error, ENOEXEC, "%s is not a program that can take over a mount",
                     deed->program);
}

static TASK_FN bool come_to_rest(struct session *session, GError **error)
{
    int64_t deadline = g_get_monotonic_time() + BUSY_PATIENCE;
    const char *obstacle;

    while ((obstacle = session_wind_down(session)))
        if (session_is_ending(session) || g_get_monotonic_time() > deadline ||
            task_sleep(BETWEEN_PAUSES) < 0)
            return fail_with(error, EBUSY, "%s; try again later", obstacle);
    return true;
}

/* Returns only a negative errno. */
static int hand_over(const struct succession *succession, const char *program,
                     struct session *session, const char *id)
{
    struct succession next = *succession;
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(int));

    next.mishap = NULL;
    next.reload_id = (char *)id;
    next.session.estate = memfd_create("gcsfuse-estate", MFD_CLOEXEC);
    if (next.session.estate < 0)
        return -errno;
    session_hold_stop_signals(true);

    int result = session_bequeath(session, next.session.estate, descriptors)
                     ?: succession_exec(&next, program, descriptors);

    session_hold_stop_signals(false);
    close(next.session.estate);
    return result;
}

static TASK_FN bool replace_daemon(const struct succession *succession, const struct deed *deed,
                                   struct session *session, const char *id, GError **error)
{
    if (succession->deed < 0 || succession_is_reload(succession))
        return fail_with(error, EBUSY, "its daemon is not ready for that; try again later");
    log_info("Reloading, with %s.", deed->program);
    if (!rehearse(succession, deed, error) || !come_to_rest(session, error))
        return false;

    int result = hand_over(succession, deed->program, session, id);

    session_wind_up(session);
    return fail_with(error, -result, "cannot hand over to %s: %s", deed->program,
                     g_strerror(-result));
}

bool reload(struct succession *succession, const struct deed *deed, struct session *session,
            const char *id, GError **error)
{
    static bool is_under_way;

    if (g_strcmp0(id, succession->reload_id) == 0)
        return !succession->mishap || fail_with(error, EINVAL, "%s", succession->mishap);
    if (is_under_way)
        return fail_with(error, EBUSY, "it is being reloaded already");
    is_under_way = true;
    replace_daemon(succession, deed, session, id, error);
    is_under_way = false;
    log_warning("Not reloaded: %s.", (*error)->message);
    return false;
}
