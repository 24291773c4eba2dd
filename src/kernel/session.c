#include "kernel/session.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/sync.h"
#include "kernel/dispatcher/dispatcher.h"
#include "kernel/dispatcher/pause.h"
#include "kernel/handlers/handlers.h"
#include "kernel/ids/record.h"
#include "kernel/mount_point.h"
#include "kernel/session_state.h"

#define BUSY_MOUNT_PATIENCE (30 * SECOND)
#define COMMIT_PATIENCE (30 * SECOND)
/* In a hurry, 1 s of the 5 is left for saving what could not be sent. */
#define HURRIED_BUSY_MOUNT_PATIENCE (250 * MILLISECOND)
#define HURRIED_COMMIT_PATIENCE (3750 * MILLISECOND)
#define MAX_BACKGROUND 1024
/* Larger requests cost less for each byte. */
#define KERNEL_READ_AHEAD_KIB 1024
#define FUSE_DEVICE makedev(10, 229)

/* libfuse tells why a call failed only through its log. */
static char last_complaint[512];

static void on_libfuse_message(enum fuse_log_level level, const char *format, va_list arguments)
{
    g_vsnprintf(last_complaint, sizeof last_complaint, format, arguments);
    g_strchomp(last_complaint);
    log_debug("%s", last_complaint);
}

bool session_check_device(GError **error)
{
    if (access("/dev/fuse", R_OK | W_OK) == 0)
        return true;
    return fail_with(error, errno,
                     "cannot use /dev/fuse: %s; load the fuse module, or give this user or "
                     "container the device",
                     g_strerror(errno));
}

static bool check_descriptor(int fd, GError **error)
{
    struct stat attributes;

    if (fstat(fd, &attributes) == 0 && S_ISCHR(attributes.st_mode) &&
        attributes.st_rdev == FUSE_DEVICE)
        return true;
    return fail_with(error, EBADF,
                     "/dev/fd/%d is not an open /dev/fuse; pass one that is already mounted", fd);
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    connection->want =
        connection->capable &
        (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_READDIRPLUS |
         FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_IOCTL_DIR);
    if (((struct kernel_context *)context)->shared_locks)
        connection->want |= FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS;
    /* libfuse ends the session unless this repeats the mount option. */
    connection->max_read = ((struct kernel_context *)context)->max_read;
    connection->max_write = DISPATCHER_MAX_WRITE;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
}

static struct fuse_session *new_fuse_session(const struct session_config *config,
                                             struct kernel_context *context)
{
    static const struct fuse_opt shared_options[] = {
        {"max_read=%u", offsetof(struct kernel_context, max_read)},
        FUSE_OPT_KEY("max_read=", FUSE_OPT_KEY_KEEP),
        FUSE_OPT_END,
    };
    struct fuse_lowlevel_ops operations = {.init = on_init};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    g_autofree char *source = g_strconcat("fsname=", config->source, NULL);
    g_autofree char *options = NULL;

    add_name_operations(&operations);
    add_attribute_operations(&operations);
    add_directory_operations(&operations);
    add_file_operations(&operations);
    add_lock_operations(&operations);

    fuse_opt_add_opt(&options, "subtype=gcsfuse,default_permissions");
    fuse_opt_add_opt_escaped(&options, source);
    for (unsigned i = 0; i < config->options->len; i++)
        fuse_opt_add_opt_escaped(&options, config->options->pdata[i]);
    fuse_opt_add_arg(&arguments, "gcsfuse");
    fuse_opt_add_arg(&arguments, "-o");
    fuse_opt_add_arg(&arguments, options);

    struct fuse_session *fuse =
        fuse_opt_parse(&arguments, context, shared_options, NULL) == 0
            ? fuse_session_new(&arguments, &operations, sizeof operations, context)
            : NULL;

    fuse_opt_free_args(&arguments);
    return fuse;
}

/* libfuse complains in fragments, so each option is put to it alone. That opens nothing. */
bool session_check_options(const GPtrArray *options, GError **error)
{
    fuse_set_log_func(on_libfuse_message);
    for (unsigned i = 0; i < options->len; i++) {
        GPtrArray one = {.pdata = &options->pdata[i], .len = 1};
        struct session_config config = {.source = "gcsfuse", .options = &one};
        struct kernel_context context = {0};
        struct fuse_session *fuse = new_fuse_session(&config, &context);

        if (!fuse)
            return fail_with(error, EINVAL, "bad -o option '%s'; see mount.fuse3(8)",
                             (const char *)options->pdata[i]);
        fuse_session_destroy(fuse);
    }
    return true;
}

static TASK_FN void drop_pages(void *arg, uint64_t serial)
{
    struct session *session = arg;

    if (session->context.dispatcher)
        dispatcher_drop_pages(session->context.dispatcher, serial);
}

static TASK_FN void drop_name(void *arg, uint64_t dir, const char *name)
{
    struct session *session = arg;

    if (session->context.dispatcher)
        dispatcher_drop_name(session->context.dispatcher, dir, name);
}

struct session *session_new(const struct session_config *config, struct fs *fs, GError **error)
{
    if (!session_check_options(config->options, error))
        return NULL;
    int fd = config->descriptors->fuse >= 0 ? config->descriptors->fuse : config->fd;

    if (fd >= 0 ? !check_descriptor(fd, error) : !session_check_device(error))
        return NULL;

    struct session *session = g_new(struct session, 1);

    *session = (struct session){.config = config,
                                .context.fs = fs,
                                .context.direct_io = config->direct_io,
                                .context.shared_locks = config->shared_locks};
    *config->page_cache = (struct page_cache){drop_pages, drop_name, session};
    session->fuse = new_fuse_session(config, &session->context);
    if (!session->fuse) {
        g_free(session);
        g_set_error(error, GCSFUSE_ERROR, EINVAL, "cannot start FUSE: %s", last_complaint);
        return NULL;
    }
    ids_init(&session->context.ids, fs);
    session->context.control = control_new(config->control_handlers, config->control_arg);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        uv_signal_init(task_loop(), &session->signals[i]);
        session->signals[i].data = session;
    }
    return session;
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    struct session *session = handle->data;

    bool is_relayed = number == RELAYED_STOP_SIGNAL;

    if (++session->signals_by_route[is_relayed] <= session->signals_seen)
        return;
    if (is_relayed)
        log_info("The supervisor has received a signal; unmounting.");
    else
        log_info("Received signal %d (%s); unmounting.", number, g_strsignal(number));
    if (session->signals_seen++ == 0)
        session->config->on_stop_signal();
    waitq_wake_all(&session->news);
}

struct window_setup {
    const char *path;
    int64_t kib;
    struct kernel_window *window;
};

static int set_kernel_read_ahead(void *arg)
{
    struct window_setup *setup = arg;

    return setup->path ? kernel_window_new(setup->path, setup->kib, &setup->window) : -ENOTSUP;
}

/* A window that the user chose holds for every file. */
static TASK_FN int take_over_window(struct session *session)
{
    int64_t chosen = session->config->read_ahead_kib;
    struct window_setup setup = {session->connection.real_path, chosen ?: KERNEL_READ_AHEAD_KIB};
    int result = task_offload(set_kernel_read_ahead, &setup);

    if (chosen)
        kernel_window_free(setup.window);
    else
        session->context.window = setup.window;
    return result;
}

bool session_connect(struct session *session, const char *source, GError **error)
{
    int slots = session->config->descriptors->in_flight;

    if (slots >= 0 && !(session->in_flight = in_flight_open(slots)))
        return fail_with(error, errno, "cannot share memory with the supervisor: %s",
                         g_strerror(errno));
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        uv_signal_start(&session->signals[i], on_stop_signal, stop_signals[i]);
    g_strlcpy(last_complaint, "fusermount3 refused", sizeof last_complaint);
    if (fuse_session_mount(session->fuse, source) != 0)
        return fail_with(error, EPERM, "cannot mount on %s: %s", session->config->mount_point,
                         last_complaint);
    session->config->descriptors->fuse = fuse_session_fd(session->fuse);
    return true;
}

void session_start_dispatcher(struct session *session)
{
    session->context.dispatcher =
        dispatcher_new(session->fuse, &session->context.ids, session->config->budget,
                       session->config->pool, session->in_flight, &session->news);
    if (session->config->interruptible)
        dispatcher_allow_interrupts(session->context.dispatcher);
}

void session_start_record(struct session *session)
{
    const struct session_config *config = session->config;
    struct ids *ids = &session->context.ids;

    if (session->in_flight)
        ids->record =
            record_new(config->descriptors->records, &session->connection, ids, config->watcher);
}

void session_await_handshake(struct session *session)
{
    while (!dispatcher_is_ready(session->context.dispatcher) &&
           !dispatcher_has_ended(session->context.dispatcher))
        waitq_wait_uncancellable(&session->news);
}

void session_choose_window(struct session *session)
{
    int result = take_over_window(session);

    if (result < 0)
        log_at(session->config->read_ahead_kib ? SEVERITY_WARNING : SEVERITY_DEBUG,
               "Kernel read-ahead stays at its default: %s.", g_strerror(-result));
}

bool session_mount(struct session *session, GError **error)
{
    const char *mount_point = session->config->mount_point;

    if (session->config->fd < 0)
        session->connection.real_path = realpath(mount_point, NULL) ?: g_strdup(mount_point);
    if (!session_connect(session, session->connection.real_path ?: mount_point, error))
        return false;
    session_start_dispatcher(session);
    session_await_handshake(session);
    if (dispatcher_has_ended(session->context.dispatcher))
        return fail_with(error, EIO, "%s was unmounted as it started", mount_point);
    session->connection.handshake = dispatcher_handshake(session->context.dispatcher);
    session_start_record(session);
    session_choose_window(session);
    return true;
}

/* Runs off the loop, which has to answer the requests that unmounting makes. */
static int detach(void *path)
{
    return mount_point_detach(path);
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

static int64_t busy_patience(const struct session *session)
{
    return session->config->hurried ? HURRIED_BUSY_MOUNT_PATIENCE : BUSY_MOUNT_PATIENCE;
}

static int64_t commit_patience(const struct session *session)
{
    return session->config->hurried ? HURRIED_COMMIT_PATIENCE : COMMIT_PATIENCE;
}

static TASK_FN int commit_open_files(void *fs)
{
    fs_commit_open_files(fs);
    return 0;
}

static TASK_FN void serve_until_unmounted(struct session *session)
{
    const char *mount_point = session->config->mount_point;
    struct dispatcher *dispatcher = session->context.dispatcher;

    while (!dispatcher_has_ended(dispatcher) && wait_undisturbed(session, FOREVER))
        continue;
    if (dispatcher_has_ended(dispatcher))
        return;

    /* Whoever sent the signal may not wait for a busy mount. */
    task_group_spawn(&session->finishing, commit_open_files, session->context.fs);

    int result =
        session->connection.real_path ? task_offload(detach, session->connection.real_path) : 0;

    if (result < 0)
        log_warning("Cannot unmount %s: %s.", mount_point, g_strerror(-result));
    while (!dispatcher_has_ended(dispatcher) && wait_undisturbed(session, busy_patience(session)))
        continue;
}

static TASK_FN int finish(void *arg)
{
    struct session *session = arg;
    bool in_use = !dispatcher_has_ended(session->context.dispatcher);

    dispatcher_free(session->context.dispatcher);
    session->context.dispatcher = NULL;
    control_end_jobs(session->context.control);
    record_free(g_steal_pointer(&session->context.ids.record));
    session->config->before_hang_up(session->config->control_arg);
    hang_up(session->fuse);
    fs_note_hang_up(session->context.fs, in_use);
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
    while (!session->finished && wait_undisturbed(session, commit_patience(session)))
        continue;
    task_group_cancel(&session->finishing);
    fs_cancel_chores(session->context.fs);
    task_group_join(&session->finishing);
    return session->nothing_lost;
}

void session_free(struct session *session)
{
    if (session->context.dispatcher)
        finish(session);
    fuse_session_destroy(session->fuse);
    control_free(session->context.control);
    ids_clear(&session->context.ids);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        task_close_handle(&session->signals[i]);
    kernel_window_free(session->context.window);
    g_free(session->connection.real_path);
    g_clear_pointer(&session->connection.handshake, g_bytes_unref);
    g_clear_pointer(&session->in_flight, in_flight_close);
    g_free(session);
}
