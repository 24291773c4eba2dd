#include "cli/commands/control_client.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* Unlike realpath, this asks nothing of a mount that is dead or that is closed to us. */
static char *resolve(const char *dir)
{
    int fd = open(dir, O_PATH | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    char *path = g_file_read_link(link, NULL);

    close(fd);
    return path;
}

struct mounted *control_find_mount(const char *dir)
{
    g_autofree char *path = resolve(dir);

    return path ? mount_point_find(path) : NULL;
}

/* A daemon of the first release has no channel, but it is ours, and it has the figures. */
static int ask_old_daemon(int root, const struct control_request *request, GString *reply)
{
    char figures[OLD_STATS_SIZE];

    if (ioctl(root, OLD_STATS_IOCTL, figures) != 0)
        return -errno;
    if (!g_str_equal(request->name, STATS_REQUEST) || request->version != STATS_VERSION) {
        g_string_assign(reply, "its daemon is too old for that; mount it again with this program");
        return -EOPNOTSUPP;
    }
    g_string_append_len(reply, figures, sizeof figures);
    return 0;
}

/* Returns 0 or a negative errno. After a failure, `reply` is empty or says why. */
static int converse(int root, const struct control_request *request, GString *reply)
{
    struct control_message message = {.version = request->version, .length = request->length};

    if (request->length > sizeof message.data)
        return -E2BIG;
    g_strlcpy(message.name, request->name, sizeof message.name);
    if (request->length > 0)
        memcpy(message.data, request->arguments, request->length);
    if (ioctl(root, CONTROL_ASK, &message) != 0)
        return errno == ENOTTY ? ask_old_daemon(root, request, reply) : -errno;

    int result = -(int)message.error;

    do {
        g_string_append_len(reply, message.data, MIN(message.length, sizeof message.data));
        if (!message.more)
            return result;
    } while (ioctl(root, CONTROL_CONTINUE, &message) == 0);
    g_string_truncate(reply, 0);
    return -errno;
}

static int ask_at(int parent, const char *path, const struct control_request *request,
                  GString *reply)
{
    int root = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (root < 0)
        return -errno;

    int result = converse(root, request, reply);

    close(root);
    return result;
}

static int become_owner_and_ask(const struct mounted *target, const struct control_request *request,
                                int reply_file)
{
    /* The owner may be unable to follow the path. */
    int root = open(target->path, O_PATH | O_CLOEXEC);

    if (root < 0 || setresgid(target->gid, target->gid, target->gid) != 0 ||
        setresuid(target->uid, target->uid, target->uid) != 0)
        return -errno;

    g_autoptr(GString) reply = g_string_new(NULL);
    int result = ask_at(root, ".", request, reply);

    return write(reply_file, reply->str, reply->len) == (ssize_t)reply->len ? result : -ENOMEM;
}

/* Without allow_other the kernel admits only the owner's very ids, so root sends a child. */
static int ask_as_owner(const struct mounted *target, const struct control_request *request,
                        GString *reply)
{
    int reply_file = memfd_create("reply", MFD_CLOEXEC);

    if (reply_file < 0)
        return -errno;

    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(-become_owner_and_ask(target, request, reply_file));

    bool answered = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);

    g_string_set_size(reply, answered ? lseek(reply_file, 0, SEEK_END) : 0);
    answered = answered && pread(reply_file, reply->str, reply->len, 0) == (ssize_t)reply->len;
    close(reply_file);
    return answered ? -WEXITSTATUS(status) : -EACCES;
}

static const char *reason_for(int result)
{
    if (result == -EACCES || result == -EPERM)
        return "only the user who mounted it and root may ask";
    return result == -ENOTCONN ? "its daemon has died; mount it again" : g_strerror(-result);
}

GString *control_ask(const struct mounted *target, const struct control_request *request,
                     GError **error)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    int result = ask_at(AT_FDCWD, target->path, request, reply);

    if (result == -EACCES && reply->len == 0 && geteuid() == 0)
        result = ask_as_owner(target, request, reply);
    if (result == 0)
        return g_steal_pointer(&reply);
    g_set_error_literal(error, GCSFUSE_ERROR, -result,
                        reply->len > 0 ? reply->str : reason_for(result));
    return NULL;
}

int control_converse(int dir, const struct control_request *request, GString *reply)
{
    int result = converse(dir, request, g_string_truncate(reply, 0));

    if (result < 0 && reply->len == 0)
        g_string_assign(reply, reason_for(result));
    return result;
}

/* Follows the symlinks in as much of it as exists. */
static char *resolve_start(const char *absolute)
{
    g_autofree char *parent = g_path_get_dirname(absolute);
    char *real = resolve(absolute);

    if (real || g_str_equal(parent, absolute))
        return real ?: g_strdup(absolute);

    g_autofree char *real_parent = resolve_start(parent);

    return g_build_filename(real_parent, absolute + strlen(parent), NULL);
}

struct mounted *control_find_holder(const char *path, char **relative)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *real = resolve(path) ?: resolve_start(absolute);
    struct mounted *holder = mount_point_find_above(real);

    if (holder)
        *relative = g_strdup(real + strlen(holder->path) + (real[strlen(holder->path)] == '/'));
    return holder;
}

int control_open(const struct mounted *target)
{
    int anchor = open(target->path, O_PATH | O_CLOEXEC);
    int dir = openat(anchor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (dir < 0 && errno == EACCES && geteuid() == 0 &&
        setresgid(target->gid, target->gid, target->gid) == 0 &&
        setresuid(target->uid, target->uid, target->uid) == 0)
        dir = openat(anchor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    dir = dir < 0 ? -errno : dir;
    close(anchor);
    return dir;
}

bool control_failure_means_mount(const struct mounted *target, const char *command,
                                 const GError *failure)
{
    /* Google's gcsfuse has our type but not our ioctls. A dead mount of that very bucket is being
     * mounted again. */
    return failure->code == ENOTTY || failure->code == ENOSYS ||
           (failure->code == ENOTCONN && g_str_equal(target->bucket, command));
}
