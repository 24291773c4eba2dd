/* Requests on open files. */
#include <errno.h>
#include <fcntl.h>

#include "fs/file/hint.h"
#include "kernel/dispatcher/dispatcher.h"
#include "kernel/dispatcher/op_metrics.h"
#include "kernel/handlers/request.h"

static TASK_FN void close_handle(struct handle *handle)
{
    fs_unlock_handle(handle);
    fs_release(handle);
}

static void describe_handle(fuse_req_t req, struct fuse_file_info *info, struct handle *handle)
{
    info->fh = ids_add_file(ids_of(req), handle);
    /* A node's content changes only through this kernel, so its cached pages stay right. */
    info->keep_cache = true;
    info->direct_io = context_of(req)->direct_io;
    kernel_window_choose(context_of(req)->window, fs_kernel_window(handle));
    info->noflush = !context_of(req)->shared_locks &&
                    (info->flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

/* After an open or a write, the kernel asks again for the size and times, but not for the mode. */
static TASK_FN int clear_set_id(fuse_req_t req, struct node *node, fuse_ino_t ino)
{
    int result = fs_clear_set_id(node);

    if (result > 0)
        dispatcher_expire_attributes(context_of(req)->dispatcher, ino);
    return MIN(result, 0);
}

static TASK_FN void on_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct ids *ids = ids_of(req);
    bool clears_set_id = dispatcher_request_clears_set_id(context_of(req)->dispatcher);
    struct handle *handle = NULL;
    int result = clears_set_id ? clear_set_id(req, node, ino) : 0;

    if (result == 0)
        result = fs_open(node, info->flags, caller_of(req).thread, &handle);
    if (result < 0) {
        reply_status(req, result);
        return;
    }
    describe_handle(req, info, handle);
    if (fuse_reply_open(req, info) != 0)
        close_handle(ids_remove_file(ids, info->fh));
}

static TASK_FN void on_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                              struct fuse_file_info *info)
{
    AUTO(node) dir = hold(req, parent);
    struct fs_template template = {.mode = mode, .caller = caller_of(req)};
    struct fs_entry entry;
    struct handle *handle;
    int result = fs_create(dir, name, info->flags, &template, &entry, &handle);

    if (result < 0) {
        reply_status(req, result);
        return;
    }

    AUTO(node) node = entry.node;
    struct ids *ids = ids_of(req);
    struct fuse_entry_param encoded = encode_entry(req, &entry);

    describe_handle(req, info, handle);
    ids_count_lookup(ids, &entry);
    if (fuse_reply_create(req, &encoded, info) == 0)
        return;
    ids_forget(ids, encoded.ino, 1);
    close_handle(ids_remove_file(ids, info->fh));
}

static void reply_data(void *req, const struct iovec *iov, size_t count)
{
    op_metrics_count_read(iov, count);
    fuse_reply_iov(req, iov, (int)count);
}

static TASK_FN void on_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                            struct fuse_file_info *info)
{
    struct dispatcher *dispatcher = context_of(req)->dispatcher;
    int result = fs_read(file_of(req, info), offset, size, reply_data, req);

    if (result < 0)
        reply_status(req, result == -EBADMSG ? -EIO : result);
    if (result == -EBADMSG)
        dispatcher_drop_pages(dispatcher, ino);
}

static void reply_count(fuse_req_t req, int64_t result)
{
    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_write(req, result);
}

static TASK_FN int store_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size,
                               off_t offset, const struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct dispatcher *dispatcher = context_of(req)->dispatcher;
    int result =
        fs_write(file_of(req, info), caller_of(req).thread, info->writepage, offset, data, size);

    dispatcher_release_write(dispatcher);
    if (result < 0)
        return result;
    metrics.bytes_written += size;
    return dispatcher_request_clears_set_id(dispatcher) ? clear_set_id(req, node, ino) : 0;
}

static TASK_FN void on_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size,
                             off_t offset, struct fuse_file_info *info)
{
    struct dispatcher *dispatcher = context_of(req)->dispatcher;
    int result = dispatcher_write_is_stored(dispatcher)
                     ? 0
                     : store_write(req, ino, data, size, offset, info);
    /* NULL if the caller has been killed meanwhile. */
    struct handle *handle = file_of(req, info);

    if (result == 0 && handle) {
        dispatcher_begin_throttling(dispatcher);
        fs_throttle(handle);
    }
    reply_count(req, result < 0 ? result : (int64_t)size);
}

static void on_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
    reply_status(req, fs_allocate(file_of(req, info), caller_of(req).thread, mode, offset, length));
}

static TASK_FN void on_copy_file_range(fuse_req_t req, fuse_ino_t from_ino, off_t from_offset,
                                       struct fuse_file_info *from, fuse_ino_t to_ino,
                                       off_t to_offset, struct fuse_file_info *to, size_t length,
                                       int flags)
{
    /* The reply counts in 32 bits. */
    size_t step = MIN(length, 4 * GIB - MIB);

    reply_count(req, fs_copy(file_of(req, from), from_offset, file_of(req, to), to_offset, step,
                             caller_of(req).thread));
}

/* Returns whether the caller got the reply, which one that has been killed does not. */
static bool reply_committed(fuse_req_t req, struct handle *handle, int result)
{
    bool heard = fuse_reply_err(req, -result) == 0;

    if (!heard && result < 0)
        fs_note_unheard(handle);
    return heard;
}

static TASK_FN void on_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    AUTO(handle) in_use = handle_use(file_of(req, info));
    int result = fs_flush(in_use, caller_of(req).thread);
    int unlocked = unlock_on_close(in_use, info->lock_owner);

    reply_committed(req, in_use, result ?: unlocked);
}

static TASK_FN void on_fsync(fuse_req_t req, fuse_ino_t ino, int data_only,
                             struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct handle *handle = file_of(req, info);
    int result = fs_sync(handle);

    if (reply_committed(req, handle, result) && result < 0)
        fs_note_heard(node, result);
}

static TASK_FN void on_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct handle *handle = ids_remove_file(ids_of(req), info->fh);

    reply_status(req, 0);
    close_handle(handle);
}

void add_file_operations(struct fuse_lowlevel_ops *operations)
{
    operations->open = on_open;
    operations->create = on_create;
    operations->read = on_read;
    operations->write = on_write;
    operations->fallocate = on_fallocate;
    operations->copy_file_range = on_copy_file_range;
    operations->flush = on_flush;
    operations->fsync = on_fsync;
    operations->release = on_release;
}
