#include "kernel/session.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/sync.h"
#include "kernel/channel.h"
#include "kernel/operations.h"

#define BUSY_MOUNT_PATIENCE (30 * SECOND)
#define COMMIT_PATIENCE (30 * SECOND)
#define MAX_BACKGROUND 1024
#define KERNEL_READ_AHEAD_KB "1024"

static const int stop_signals[] = {SIGINT, SIGTERM};

struct session {
    const struct session_config *config;
    struct fuse_session *fuse;
    struct kernel_context context; /* its channel is NULL unless it is mounted */
    uv_signal_t signals[G_N_ELEMENTS(stop_signals)];
    unsigned signals_seen;
    unsigned signals_obeyed;
    struct waitq news;
    struct task_group finishing;
    bool finished;
    bool nothing_lost;
};

/* libfuse tells why a call failed only through its log. */
static char last_complaint[512];

static void on_libfuse_message(enum fuse_log_level level, const char *format, va_list arguments)
{
    g_vsnprintf(last_complaint, sizeof last_complaint, format, arguments);
    log_debug("%s", g_strchomp(last_complaint));
}

static bool check_device(GError **error)
{
    if (access("/dev/fuse", R_OK | W_OK) == 0)
        return true;
    return fail_with(error, errno,
                     "cannot use /dev/fuse: %s; load the fuse module, or give this user or "
                     "container the device",
                     g_strerror(errno));
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    connection->want =
        connection->capable &
        (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_READDIRPLUS |
         FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_IOCTL_DIR);
    connection->max_write = CHANNEL_MAX_WRITE;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
}

static struct fuse_session *new_fuse_session(const struct session_config *config,
                                             struct kernel_context *context)
{
    struct fuse_lowlevel_ops operations = {.init = on_init};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    g_autofree char *source = g_strconcat("fsname=", config->source, NULL);
    g_autofree char *options = NULL;

    add_name_operations(&operations);
    add_attribute_operations(&operations);
    add_directory_operations(&operations);
    add_file_operations(&operations);
    add_meter_operations(&operations);

    fuse_opt_add_opt(&options, "subtype=gcsfuse,default_permissions");
    fuse_opt_add_opt_escaped(&options, source);
    for (unsigned i = 0; i < config->options->len; i++)
        fuse_opt_add_opt_escaped(&options, config->options->pdata[i]);
    fuse_opt_add_arg(&arguments, "gcsfuse");
    fuse_opt_add_arg(&arguments, "-o");
    fuse_opt_add_arg(&arguments, options);

    struct fuse_session *fuse =
        fuse_session_new(&arguments, &operations, sizeof operations, context);

    fuse_opt_free_args(&arguments);
    return fuse;
}

struct session *session_new(const struct session_config *config, struct fs *fs, GError **error)
{
    fuse_set_log_func(on_libfuse_message);
    if (!check_device(error))
        return NULL;

    struct session *session = g_new(struct session, 1);

    *session = (struct session){.config = config, .context.fs = fs};
    session->fuse = new_fuse_session(config, &session->context);
    if (!session->fuse) {
        g_free(session);
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "bad -o option (%s); see mount.fuse3(8)",
                    last_complaint);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        uv_signal_init(task_loop(), &session->signals[i]);
        session->signals[i].data = session;
    }
    return session;
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    struct session *session = handle->data;

    log_info("Received signal %d (%s); unmounting.", number, g_strsignal(number));
    session->signals_seen++;
    waitq_wake_all(&session->news);
}

/* Larger requests cost less for each byte. Only root may ask for them. */
static int raise_kernel_read_ahead(void *mount_point)
{
    struct statx status;

    if (statx(AT_FDCWD, mount_point, AT_STATX_DONT_SYNC, 0, &status) != 0)
        return -errno;

    g_autofree char *path = g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb",
                                            status.stx_dev_major, status.stx_dev_minor);

    return g_file_set_contents_full(path, KERNEL_READ_AHEAD_KB, -1, G_FILE_SET_CONTENTS_NONE, 0644,
                                    NULL)
               ? 0
               : -EACCES;
}

bool session_mount(struct session *session, GError **error)
{
    const char *mount_point = session->config->mount_point;

    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        uv_signal_start(&session->signals[i], on_stop_signal, stop_signals[i]);
    g_strlcpy(last_complaint, "fusermount3 refused", sizeof last_complaint);
    if (fuse_session_mount(session->fuse, mount_point) != 0)
        return fail_with(error, EPERM, "cannot mount on %s: %s", mount_point, last_complaint);

    session->context.channel = channel_new(session->fuse, &session->news);
    while (!channel_is_ready(session->context.channel) &&
           !channel_has_ended(session->context.channel))
        waitq_wait_uncancellable(&session->news);
    if (channel_has_ended(session->context.channel))
        return fail_with(error, EIO, "%s was unmounted as it started", mount_point);
    if (task_offload(raise_kernel_read_ahead, (void *)mount_point) < 0)
        log_debug("Kernel read-ahead stays at its default.");
    return true;
}

/* Runs off the loop, which has to answer the requests that unmounting makes. */
static int detach(void *mount_point)
{
    char *command[] = {"fusermount3", "-uzq", "--", mount_point, NULL};
    int status = 0;

    if (umount2(mount_point, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return 0;
    if (errno != EPERM)
        return -errno;

    bool ran = g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                            &status, NULL);

    return ran && status == 0 ? 0 : -EPERM;
}

/* libfuse unmounts the path unless its descriptor polls as failed, but by now the path may be
 * another mount's. A pipe with no reader polls so, and putting it there hangs up on the kernel. */
static void hang_up(struct fuse_session *fuse)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) == 0) {
        dup2(ends[1], fuse_session_fd(fuse));
        close(ends[0]);
        close(ends[1]);
    }
    fuse_session_unmount(fuse);
}

/* Waits for news, unless a signal has come that has not been acted on. Returns false for such a
 * signal, or once `patience` runs out. */
static TASK_FN bool wait_undisturbed(struct session *session, int64_t patience)
{
    if (session->signals_obeyed == session->signals_seen)
        return waitq_wait(&session->news, patience) == 0;
    session->signals_obeyed++;
    return false;
}

static TASK_FN int commit_open_files(void *fs)
{
    fs_commit_open_files(fs);
    return 0;
}

static TASK_FN void serve_until_unmounted(struct session *session)
{
    const char *mount_point = session->config->mount_point;
    struct channel *channel = session->context.channel;

    while (!channel_has_ended(channel) && wait_undisturbed(session, FOREVER))
        continue;
    if (channel_has_ended(channel))
        return;

    /* Whoever sent the signal may not wait for a busy mount. */
    task_group_spawn(&session->finishing, commit_open_files, session->context.fs);

    int result = task_offload(detach, (void *)mount_point);

    if (result < 0)
        log_warning("Cannot unmount %s: %s.", mount_point, g_strerror(-result));
    while (!channel_has_ended(channel) && wait_undisturbed(session, BUSY_MOUNT_PATIENCE))
        continue;
}

static TASK_FN int finish(void *arg)
{
    struct session *session = arg;

    channel_free(session->context.channel);
    session->context.channel = NULL;
    hang_up(session->fuse);
    session->nothing_lost = fs_finish(session->context.fs);
    session->finished = true;
    waitq_wake_all(&session->news);
    return 0;
}

bool session_serve(struct session *session)
{
    serve_until_unmounted(session);
    task_group_spawn(&session->finishing, finish, session);
    while (!session->finished && session->signals_obeyed == 0)
        wait_undisturbed(session, FOREVER);
    while (!session->finished && wait_undisturbed(session, COMMIT_PATIENCE))
        continue;
    task_group_cancel(&session->finishing);
    fs_cancel_chores(session->context.fs);
    task_group_join(&session->finishing);
    return session->nothing_lost;
}

void session_free(struct session *session)
{
    if (session->context.channel)
        finish(session);
    fuse_session_destroy(session->fuse);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        task_close_handle(&session->signals[i]);
    g_free(session);
}
