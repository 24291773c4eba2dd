#include "kernel/operations.h"

#include <errno.h>

#include "fs/fs.h"
#include "kernel/channel.h"

#define MAX_BACKGROUND 1024
#define LONGEST_TIMEOUT_SECONDS 1e9

/* To the kernel, a node is its address. Each lookup that it counts is a reference. */
static struct node *node_of(fuse_req_t req, fuse_ino_t ino)
{
    return ino == FUSE_ROOT_ID ? fs_root(fuse_req_userdata(req)) : (struct node *)ino;
}

/* The kernel may forget a node in mid-operation, if the caller was killed. */
static struct node *hold(fuse_req_t req, fuse_ino_t ino)
{
    return node_ref(node_of(req, ino));
}

static struct handle *file_of(const struct fuse_file_info *info)
{
    return (struct handle *)info->fh;
}

static struct dir_handle *dir_of(const struct fuse_file_info *info)
{
    return (struct dir_handle *)info->fh;
}

static double timeout_of(const struct fs_entry *entry)
{
    return MIN((double)entry->ttl / SECOND, LONGEST_TIMEOUT_SECONDS);
}

static struct fuse_entry_param encode_entry(const struct fs_entry *entry)
{
    return (struct fuse_entry_param){.ino = (fuse_ino_t)entry->node,
                                     .attr = entry->attributes,
                                     .attr_timeout = timeout_of(entry),
                                     .entry_timeout = timeout_of(entry)};
}

static void reply_status(fuse_req_t req, int result)
{
    fuse_reply_err(req, -result);
}

/* Passes the entry's reference on to the kernel. */
static void reply_entry(fuse_req_t req, int result, const struct fs_entry *entry)
{
    if (result < 0) {
        reply_status(req, result);
        return;
    }

    struct fuse_entry_param encoded = encode_entry(entry);

    if (fuse_reply_entry(req, &encoded) != 0 && entry->node)
        node_unref(entry->node);
}

static void reply_attributes(fuse_req_t req, int result, const struct fs_entry *entry)
{
    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_attr(req, &entry->attributes, timeout_of(entry));
}

static void on_init(void *fs, struct fuse_conn_info *connection)
{
    connection->want = connection->capable &
                       (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_ATOMIC_O_TRUNC |
                        FUSE_CAP_READDIRPLUS | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_CACHE_SYMLINKS);
    connection->max_write = CHANNEL_MAX_WRITE;
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
}

static TASK_FN void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    AUTO(node) dir = hold(req, parent);
    struct fs_entry entry;

    reply_entry(req, fs_lookup(dir, name, &entry), &entry);
}

static void forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
    for (; ino != FUSE_ROOT_ID && lookups > 0; lookups--)
        node_unref(node_of(req, ino));
}

static void on_forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
    forget(req, ino, lookups);
    fuse_reply_none(req);
}

static void on_forget_multi(fuse_req_t req, size_t count, struct fuse_forget_data *forgotten)
{
    for (size_t i = 0; i < count; i++)
        forget(req, forgotten[i].ino, forgotten[i].nlookup);
    fuse_reply_none(req);
}

static TASK_FN void on_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct fs_entry entry;

    reply_attributes(req, fs_getattr(node, &entry), &entry);
}

static TASK_FN void on_readlink(fuse_req_t req, fuse_ino_t ino)
{
    AUTO(node) node = hold(req, ino);
    g_autofree char *target = NULL;
    int result = fs_readlink(node, &target);

    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_readlink(req, target);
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

static TASK_FN void on_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    info->fh = (uint64_t)fs_opendir(node_of(req, ino));
    if (fuse_reply_open(req, info) != 0)
        fs_releasedir(dir_of(info));
}

struct batch {
    fuse_req_t req;
    char *buffer;
    size_t size;
    size_t used;
    GPtrArray *nodes; /* references that pass to the kernel with the reply */
};

static bool add_to_batch(void *arg, const char *name, const struct fs_entry *entry, uint64_t next)
{
    struct batch *batch = arg;
    struct fuse_entry_param encoded = encode_entry(entry);
    size_t room = batch->size - batch->used;
    size_t needed =
        fuse_add_direntry_plus(batch->req, batch->buffer + batch->used, room, name, &encoded, next);

    if (needed > room)
        return false;
    batch->used += needed;
    if (entry->node)
        g_ptr_array_add(batch->nodes, node_ref(entry->node));
    return true;
}

static TASK_FN void on_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                                   struct fuse_file_info *info)
{
    g_autofree char *buffer = g_malloc(size);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    struct batch batch = {.req = req, .buffer = buffer, .size = size, .nodes = nodes};
    int result = fs_readdir(dir_of(info), offset, add_to_batch, &batch);

    if (result < 0)
        reply_status(req, result);
    else if (fuse_reply_buf(req, buffer, batch.used) == 0)
        g_ptr_array_set_free_func(nodes, NULL);
}

static TASK_FN void on_releasedir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    reply_status(req, 0);
    fs_releasedir(dir_of(info));
}

static TASK_FN void on_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    AUTO(node) node = hold(req, ino);
    struct handle *handle;
    int result = fs_open(node, info->flags, &handle);

    if (result < 0) {
        reply_status(req, result);
        return;
    }
    info->fh = (uint64_t)handle;
    /* A node's content changes only through this kernel, so its cached pages stay right. */
    info->keep_cache = true;
    if (fuse_reply_open(req, info) != 0)
        fs_release(handle);
}

static void reply_data(void *req, const struct iovec *iov, size_t count)
{
    fuse_reply_iov(req, iov, (int)count);
}

static TASK_FN void on_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                            struct fuse_file_info *info)
{
    int result = fs_read(file_of(info), offset, size, reply_data, req);

    if (result < 0)
        reply_status(req, result);
}

static TASK_FN void on_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    reply_status(req, 0);
    fs_release(file_of(info));
}

const struct fuse_lowlevel_ops kernel_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .forget_multi = on_forget_multi,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .statfs = on_statfs,
    .opendir = on_opendir,
    .readdirplus = on_readdirplus,
    .releasedir = on_releasedir,
    .open = on_open,
    .read = on_read,
    .release = on_release,
};
