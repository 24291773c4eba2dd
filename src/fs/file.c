/* Open files and reading. */
#include <errno.h>
#include <fcntl.h>

#include "fs/node.h"

/* What the handles of one node share. */
struct open_file {
    unsigned handles;
    struct prefetcher *prefetcher;
};

struct handle {
    struct node *node;
    GList link;
    unsigned operations;
    struct waitq idle;
};

int fs_open(struct node *node, int flags, struct handle **handle)
{
    struct fs *fs = node->fs;

    if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC))
        return -EROFS;
    if (!node_is_linked(node))
        return -ESTALE;
    if (!node->file) {
        node->file = g_new0(struct open_file, 1);
        node->file->prefetcher = prefetcher_new(fs->read_ahead, fs->store, node->object);
    }
    node->file->handles++;
    *handle = g_new(struct handle, 1);
    **handle = (struct handle){.node = node_ref(node), .link.data = *handle};
    g_queue_push_tail_link(&fs->file_handles, &(*handle)->link);
    return 0;
}

int fs_read(struct handle *handle, uint64_t offset, size_t size, deliver_fn *deliver, void *arg)
{
    struct node *node = handle->node;

    handle->operations++;
    int result = prefetcher_read(node->file->prefetcher, offset, size, deliver, arg);

    /* The next open gets a new inode, and so none of the pages that this one has cached. */
    if (result == -ESTALE || result == -EBADMSG)
        node_detach(node);
    handle->operations--;
    waitq_wake_all(&handle->idle);
    return result == -EBADMSG ? -EIO : result;
}

void fs_release(struct handle *handle)
{
    AUTO(node) node = handle->node;

    while (handle->operations > 0)
        waitq_wait_uncancellable(&handle->idle);
    g_queue_unlink(&node->fs->file_handles, &handle->link);
    g_free(handle);
    if (--node->file->handles > 0)
        return;
    prefetcher_free(node->file->prefetcher);
    g_clear_pointer(&node->file, g_free);
}
