/* What is written to the kernel: replies, and notifications. */

#include <errno.h>
#include <unistd.h>

#include "base/iov.h"
#include "base/log.h"
#include "kernel/dispatcher/op_metrics.h"
#include "kernel/dispatcher/state.h"
#include "kernel/ids/record.h"

/* libfuse 3.14 cannot ask for these. Without the first, lookups in one directory run one at a
 * time. Without the second, the kernel asks about file capabilities before every write. */
#define FLAGS_LIBFUSE_OMITS (FUSE_PARALLEL_DIROPS | FUSE_HANDLE_KILLPRIV_V2)

void dispatcher_expire_attributes(struct dispatcher *dispatcher, fuse_ino_t ino)
{
    fuse_lowlevel_notify_inval_inode(dispatcher->fuse, ino, -1, 0);
}

struct notification {
    struct fuse_session *fuse;
    fuse_ino_t ino;
    const char *name; /* in that directory; NULL for the inode itself */
};

/* That threads are waiting on. One may outlast its dispatcher. */
static unsigned notifications;

bool dispatcher_is_notifying(void)
{
    return notifications > 0;
}

static int invalidate(void *arg)
{
    const struct notification *of = arg;

    if (of->name)
        return fuse_lowlevel_notify_inval_entry(of->fuse, of->ino, of->name, strlen(of->name));
    return fuse_lowlevel_notify_inval_inode(of->fuse, of->ino, 0, 0);
}

void dispatcher_drop_name(struct dispatcher *dispatcher, fuse_ino_t dir, const char *name)
{
    notifications++;
    task_offload(invalidate, &(struct notification){dispatcher->fuse, dir, name});
    notifications--;
}

void dispatcher_drop_pages(struct dispatcher *dispatcher, fuse_ino_t ino)
{
    dispatcher_drop_name(dispatcher, ino, NULL);
}

/* False if the reply must be held back, since it comes of being on trial. */
static bool note_reply(const struct dispatcher *dispatcher, const struct iovec *iov, int count)
{
    const struct fuse_out_header *reply = iov[0].iov_base;
    bool is_suspect = task_self() && task_saw_cancellation();
    bool matters = is_suspect || reply->error < 0 || log_threshold <= SEVERITY_DEBUG;
    struct call *call = matters ? dispatcher_find_call(dispatcher, reply->unique) : NULL;

    if (!call)
        return true;
    if (is_suspect && (call->state == CALL_ON_TRIAL || call->recalled)) {
        call->failed_trial = true;
        return false;
    }
    if (reply->error < 0)
        metrics_count_op_error(fs_op_of(call->request->opcode), -reply->error);
    call_log_reply(call, iov, count);
    return true;
}

/* The first reply that libfuse sends is the one to INIT. */
static ssize_t send_reply(int fd, struct iovec *iov, int count, void *userdata)
{
    static bool initialised;
    struct dispatcher *dispatcher = *(struct dispatcher **)userdata;

    /* A notification, which may come from any thread. */
    if (((const struct fuse_out_header *)iov[0].iov_base)->unique == 0)
        return writev(fd, iov, count);
    if (!note_reply(dispatcher, iov, count)) {
        /* As if the caller had gone, so that the handler takes back what it would have given. */
        errno = ENOENT;
        return -1;
    }
    if (!initialised && count == 2 && iov[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE)
        ((struct fuse_init_out *)iov[1].iov_base)->flags |= FLAGS_LIBFUSE_OMITS;
    initialised = true;
    record_flush(dispatcher->ids->record);
    if (!task_self() || !couriers_take(dispatcher->couriers, iov, count))
        return writev(fd, iov, count);
    if (dispatcher->in_flight)
        couriers_keep_slot(dispatcher->couriers,
                           g_steal_pointer(&dispatcher_own_call(dispatcher)->slot));
    return (ssize_t)iov_length(iov, count);
}

static ssize_t read_request(int fd, void *buffer, size_t size, void *userdata)
{
    return read(fd, buffer, size);
}

void replies_attach(struct dispatcher *dispatcher)
{
    static const struct fuse_custom_io io = {.writev = send_reply, .read = read_request};

    fuse_session_custom_io(dispatcher->fuse, &io, fuse_session_fd(dispatcher->fuse));
}
