/* Requests on open directories. */
#include "kernel/request.h"

static TASK_FN void on_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct node *dir = node_of(req, ino);
    enum list_caching caching = fs_list_caching(dir);

    info->fh = (uint64_t)fs_opendir(dir, caller_of(req).thread);
    info->cache_readdir = caching != LIST_UNCACHED;
    info->keep_cache = caching == LIST_CACHE_KEPT;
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

static TASK_FN void on_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only,
                                struct fuse_file_info *info)
{
    AUTO(node) dir = hold(req, ino);

    reply_status(req, fs_syncdir(dir));
}

void add_directory_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdirplus = on_readdirplus;
    operations->releasedir = on_releasedir;
    operations->fsyncdir = on_fsyncdir;
}
