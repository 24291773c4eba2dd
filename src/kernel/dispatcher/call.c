#include "kernel/dispatcher/call.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "kernel/dispatcher/op_log.h"
#include "kernel/dispatcher/op_metrics.h"
#include "kernel/ids/ids.h"

struct call *call_new(struct dispatcher *dispatcher, struct fuse_in_header *request)
{
    bool is_write = request->opcode == FUSE_WRITE;
    size_t length = is_write ? sizeof *request + sizeof(struct fuse_write_in) : request->len;
    struct call *call = g_malloc(sizeof *call + length);

    *call = (struct call){.dispatcher = dispatcher,
                          .ticket = ticket_for(request),
                          .link.data = call,
                          .began = g_get_monotonic_time(),
                          .write = is_write ? request : NULL,
                          .length = length};
    call->ticket.link.data = call;
    memcpy(call->request, request, length);
    return call;
}

void call_free(struct call *call)
{
    metrics_count_op(fs_op_of(call->request->opcode), g_get_monotonic_time() - call->began);
    g_free(call->description);
    g_free(call);
}

static bool is_harmless(const struct fuse_in_header *request)
{
    switch (request->opcode) {
    case FUSE_LOOKUP:
    case FUSE_GETATTR:
    case FUSE_READLINK:
    case FUSE_READ:
    case FUSE_READDIR:
    case FUSE_READDIRPLUS:
    case FUSE_GETLK:
        return true;
    case FUSE_OPEN:
        return (REQUEST_FIELD(request, fuse_open_in, flags) & (O_ACCMODE | O_TRUNC)) == O_RDONLY;
    case FUSE_SETLK:
    case FUSE_SETLKW:
        return REQUEST_FIELD(request, fuse_lk_in, lk.type) != F_UNLCK;
    default:
        return false;
    }
}

bool call_is_harmless(const struct call *call)
{
    return is_harmless(call->request);
}

/* A commit of content that has died fails of itself. */
bool request_survives_a_crash(const struct fuse_in_header *request)
{
    switch (request->opcode) {
    case FUSE_STATFS:
    case FUSE_GETXATTR:
    case FUSE_LISTXATTR:
    case FUSE_OPENDIR:
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
    case FUSE_FLUSH:
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
    case FUSE_SETLK:
    case FUSE_SETLKW:
        return true;
    default:
        return is_harmless(request);
    }
}

bool call_is_worth_a_trial(const struct call *call)
{
    return call->ticket.lane == LANE_LOOKUP || call->ticket.lane == LANE_READ;
}

bool call_clears_set_id(const struct call *call)
{
    const void *body = call->request + 1;

    switch (call->request->opcode) {
    case FUSE_WRITE:
        return ((const struct fuse_write_in *)body)->write_flags & FUSE_WRITE_KILL_SUIDGID;
    case FUSE_OPEN:
        return ((const struct fuse_open_in *)body)->open_flags & FUSE_OPEN_KILL_SUIDGID;
    case FUSE_SETATTR: {
        uint32_t valid = ((const struct fuse_setattr_in *)body)->valid;

        /* One that sets nothing goes ahead of a change that has no flag, such as fallocate. */
        return valid == 0 || (valid & FATTR_KILL_SUIDGID);
    }
    default:
        return false;
    }
}

void call_log_reply(struct call *call, const struct iovec *reply, int count)
{
    if (call->description)
        op_log_reply(call->request->opcode, call->description, reply, count,
                     g_get_monotonic_time() - call->began);
    g_clear_pointer(&call->description, g_free);
}

bool call_answer_error(struct call *call, int fd, int error)
{
    struct fuse_out_header reply = {
        .len = sizeof reply, .error = -error, .unique = call->request->unique};

    call_log_reply(call, &(struct iovec){&reply, sizeof reply}, 1);
    return write(fd, &reply, sizeof reply) > 0;
}
