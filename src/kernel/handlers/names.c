/* Requests that find, make, remove and rename names. */
#include <errno.h>
#include <stdio.h>

#include "kernel/handlers/request.h"

static TASK_FN void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    AUTO(node) dir = hold(req, parent);
    struct fs_entry entry;

    reply_entry(req, fs_lookup(dir, name, &entry), &entry);
}

static void on_forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
    ids_forget(ids_of(req), ino, lookups);
    fuse_reply_none(req);
}

static void on_forget_multi(fuse_req_t req, size_t count, struct fuse_forget_data *forgotten)
{
    for (size_t i = 0; i < count; i++)
        ids_forget(ids_of(req), forgotten[i].ino, forgotten[i].nlookup);
    fuse_reply_none(req);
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

static TASK_FN void make(fuse_req_t req, fuse_ino_t parent, const char *name,
                         struct fs_template template)
{
    AUTO(node) dir = hold(req, parent);
    struct fs_entry entry;

    template.caller = caller_of(req);
    reply_entry(req, fs_make(dir, name, &template, &entry), &entry);
}

static TASK_FN void on_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                             dev_t device)
{
    make(req, parent, name, (struct fs_template){.mode = mode, .device = device});
}

static TASK_FN void on_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    make(req, parent, name, (struct fs_template){.mode = S_IFDIR | mode});
}

static TASK_FN void on_symlink(fuse_req_t req, const char *target, fuse_ino_t parent,
                               const char *name)
{
    make(req, parent, name, (struct fs_template){.mode = S_IFLNK | ACCESSPERMS, .target = target});
}

static TASK_FN void on_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
    AUTO(node) node = hold(req, ino);
    AUTO(node) dir = hold(req, parent);
    struct fs_entry entry;

    reply_entry(req, fs_link(node, dir, name, &entry), &entry);
}

static TASK_FN void on_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    AUTO(node) dir = hold(req, parent);

    reply_status(req, fs_unlink(dir, name));
}

static TASK_FN void on_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    AUTO(node) dir = hold(req, parent);

    reply_status(req, fs_rmdir(dir, name));
}

static TASK_FN void on_rename(fuse_req_t req, fuse_ino_t parent, const char *name,
                              fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    AUTO(node) dir = hold(req, parent);
    AUTO(node) new_dir = hold(req, new_parent);

    if (flags & ~RENAME_NOREPLACE)
        reply_status(req, -EINVAL);
    else
        reply_status(req, fs_rename(dir, name, new_dir, new_name, !(flags & RENAME_NOREPLACE)));
}

void add_name_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = on_lookup;
    operations->forget = on_forget;
    operations->forget_multi = on_forget_multi;
    operations->readlink = on_readlink;
    operations->mknod = on_mknod;
    operations->mkdir = on_mkdir;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->unlink = on_unlink;
    operations->rmdir = on_rmdir;
    operations->rename = on_rename;
}
