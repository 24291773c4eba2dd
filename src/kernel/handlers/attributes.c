/* Requests that read and set attributes. */
#include <errno.h>

#include "kernel/dispatcher/dispatcher.h"
#include "kernel/handlers/request.h"

static TASK_FN void on_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct fs_entry entry;
    int result = fs_getattr(node, &entry);

    /* No new lookup can help a file that is open. */
    reply_attributes(req, info && result == -ESTALE ? -EIO : result, &entry);
}

static TASK_FN void on_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *values, int which,
                               struct fuse_file_info *info)
{
    static const struct timespec now = {.tv_nsec = UTIME_NOW};
    AUTO(node) node = hold(req, ino);
    struct fs_attributes wanted = {
        .mode = which & FUSE_SET_ATTR_MODE ? &values->st_mode : NULL,
        .uid = which & FUSE_SET_ATTR_UID ? &values->st_uid : NULL,
        .gid = which & FUSE_SET_ATTR_GID ? &values->st_gid : NULL,
        .size = which & FUSE_SET_ATTR_SIZE ? &values->st_size : NULL,
        .atime = which & FUSE_SET_ATTR_ATIME ? &values->st_atim : NULL,
        .mtime = which & FUSE_SET_ATTR_MTIME ? &values->st_mtim : NULL,
    };
    struct handle *handle = info && wanted.size ? file_of(req, info) : NULL;
    struct fs_entry entry;

    if (which & FUSE_SET_ATTR_ATIME_NOW)
        wanted.atime = &now;
    if (which & FUSE_SET_ATTR_MTIME_NOW)
        wanted.mtime = &now;
    wanted.clear_set_id = dispatcher_request_clears_set_id(context_of(req)->dispatcher);
    reply_attributes(req, fs_setattr(node, handle, caller_of(req).thread, &wanted, &entry), &entry);
}

/* A `room` of 0 asks how much is needed. */
static void reply_bytes(fuse_req_t req, GBytes *bytes, size_t room)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);

    if (room == 0)
        fuse_reply_xattr(req, size);
    else if (room < size)
        reply_status(req, -ERANGE);
    else
        fuse_reply_buf(req, data, size);
}

static TASK_FN void on_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t room)
{
    AUTO(node) node = hold(req, ino);
    g_autoptr(GBytes) value = NULL;
    int result = fs_getxattr(node, name, &value);

    if (result < 0)
        reply_status(req, result);
    else
        reply_bytes(req, value, room);
}

static TASK_FN void on_listxattr(fuse_req_t req, fuse_ino_t ino, size_t room)
{
    AUTO(node) node = hold(req, ino);
    g_autoptr(GBytes) names = NULL;
    int result = fs_listxattr(node, &names);

    if (result < 0)
        reply_status(req, result);
    else
        reply_bytes(req, names, room);
}

static TASK_FN void on_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *data,
                                size_t size, int flags)
{
    AUTO(node) node = hold(req, ino);
    g_autoptr(GBytes) value = g_bytes_new_static(data, size);

    reply_status(req, fs_setxattr(node, name, value, flags));
}

static TASK_FN void on_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
    AUTO(node) node = hold(req, ino);

    reply_status(req, fs_setxattr(node, name, NULL, 0));
}

static void on_statfs(fuse_req_t req, fuse_ino_t ino)
{
    const uint64_t blocks = UINT64_C(1) << 33;
    const uint64_t inodes = UINT64_C(1) << 50;
    struct statvfs status = {.f_bsize = MIB,
                             .f_frsize = 128 * KIB,
                             .f_blocks = blocks,
                             .f_bfree = blocks,
                             .f_bavail = blocks,
                             .f_files = inodes,
                             .f_ffree = inodes,
                             .f_namemax = NAME_MAX};

    fuse_reply_statfs(req, &status);
}

void add_attribute_operations(struct fuse_lowlevel_ops *operations)
{
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->getxattr = on_getxattr;
    operations->listxattr = on_listxattr;
    operations->setxattr = on_setxattr;
    operations->removexattr = on_removexattr;
    operations->statfs = on_statfs;
}
