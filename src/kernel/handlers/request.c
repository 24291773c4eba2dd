#include "kernel/handlers/request.h"

#include "base/metrics.h"

#define LONGEST_TIMEOUT_SECONDS 1e9

struct kernel_context *context_of(fuse_req_t req)
{
    return fuse_req_userdata(req);
}

struct caller caller_of(fuse_req_t req)
{
    const struct fuse_ctx *context = fuse_req_ctx(req);

    return (struct caller){.uid = context->uid, .gid = context->gid, .thread = context->pid};
}

struct ids *ids_of(fuse_req_t req)
{
    return &context_of(req)->ids;
}

struct node *node_of(fuse_req_t req, fuse_ino_t ino)
{
    return id_table_find(ids_of(req)->nodes, ino);
}

struct node *hold(fuse_req_t req, fuse_ino_t ino)
{
    return node_ref(node_of(req, ino));
}

struct handle *file_of(fuse_req_t req, const struct fuse_file_info *info)
{
    return id_table_find(ids_of(req)->files, info->fh);
}

struct dir_handle *dir_of(fuse_req_t req, const struct fuse_file_info *info)
{
    return id_table_find(ids_of(req)->dirs, info->fh);
}

static double timeout_of(fuse_req_t req, const struct fs_entry *entry)
{
    if (context_of(req)->shared_locks)
        return 0;
    return MIN((double)entry->ttl / SECOND, LONGEST_TIMEOUT_SECONDS);
}

struct fuse_entry_param encode_entry(fuse_req_t req, const struct fs_entry *entry)
{
    return (struct fuse_entry_param){.ino = id_of_entry(entry),
                                     .attr = entry->attributes,
                                     .attr_timeout = timeout_of(req, entry),
                                     .entry_timeout = timeout_of(req, entry)};
}

void reply_status(fuse_req_t req, int result)
{
    fuse_reply_err(req, -result);
}

void reply_entry(fuse_req_t req, int result, const struct fs_entry *entry)
{
    if (result < 0) {
        reply_status(req, result);
        return;
    }

    AUTO(node) node = entry->node;
    struct ids *ids = ids_of(req);
    struct fuse_entry_param encoded = encode_entry(req, entry);

    /* The kernel is told of a missing name by a success, so that it may remember. */
    if (!node)
        metrics_count_op_error(FS_OP_LookUpInode, ENOENT);
    /* Counted first, so that a record never knows less than the kernel. */
    ids_count_lookup(ids, entry);
    if (fuse_reply_entry(req, &encoded) != 0)
        ids_forget(ids, encoded.ino, 1);
}

void reply_attributes(fuse_req_t req, int result, const struct fs_entry *entry)
{
    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_attr(req, &entry->attributes, timeout_of(req, entry));
}
