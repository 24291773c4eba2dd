/* Requests on open directories. */
#include <errno.h>

#include "kernel/handlers/request.h"
#include "kernel/ids/record.h"

static TASK_FN void on_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct ids *ids = ids_of(req);
    struct dir_handle *handle = fs_opendir(node_of(req, ino), caller_of(req).thread);
    struct list_caching caching = fs_list_caching(handle);

    info->fh = ids_add_dir(ids, handle);
    info->cache_readdir = caching.use;
    info->keep_cache = caching.keep;
    if (fuse_reply_open(req, info) != 0)
        fs_releasedir(ids_remove_dir(ids, info->fh));
}

struct batch {
    fuse_req_t req;
    char *buffer;
    size_t size;
    size_t used;
    struct ids *ids;
    GArray *counted; /* fuse_ino_t: lookups to take back unless the kernel gets the reply */
};

static bool add_to_batch(void *arg, const char *name, const struct fs_entry *entry, uint64_t next)
{
    struct batch *batch = arg;
    struct fuse_entry_param encoded = encode_entry(batch->req, entry);
    size_t room = batch->size - batch->used;
    size_t needed =
        fuse_add_direntry_plus(batch->req, batch->buffer + batch->used, room, name, &encoded, next);

    if (needed > room)
        return false;
    batch->used += needed;
    ids_count_lookup(batch->ids, entry);
    g_array_append_val(batch->counted, encoded.ino);
    return true;
}

static TASK_FN void on_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                                   struct fuse_file_info *info)
{
    g_autofree char *buffer = g_malloc(size);
    g_autoptr(GArray) counted = g_array_new(false, false, sizeof(fuse_ino_t));
    struct batch batch = {
        .req = req, .buffer = buffer, .size = size, .ids = ids_of(req), .counted = counted};
    int result = fs_readdir(dir_of(req, info), offset, add_to_batch, &batch);
    /* NULL if the caller has been killed meanwhile. */
    struct dir_handle *handle = dir_of(req, info);

    if (handle && fs_dir_has_turned(handle))
        record_dir(batch.ids->record, handle);

    if (result < 0)
        reply_status(req, result);
    else if (fuse_reply_buf(req, buffer, batch.used) == 0)
        return;
    for (unsigned i = 0; i < counted->len; i++)
        ids_forget(batch.ids, g_array_index(counted, fuse_ino_t, i), 1);
}

static TASK_FN void on_releasedir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct dir_handle *handle = ids_remove_dir(ids_of(req), info->fh);

    control_hang_up(context_of(req)->control, info->fh);
    reply_status(req, 0);
    fs_releasedir(handle);
}

static TASK_FN void on_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only,
                                struct fuse_file_info *info)
{
    AUTO(node) dir = hold(req, ino);
    int result = fs_syncdir(dir);

    if (fuse_reply_err(req, -result) == 0 && result < 0)
        fs_note_heard(dir, result);
}

static TASK_FN void on_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned command, void *arg,
                             struct fuse_file_info *info, unsigned flags, const void *in,
                             size_t in_size, size_t out_size)
{
    if (!(flags & FUSE_IOCTL_DIR)) {
        reply_status(req, -ENOTTY);
        return;
    }

    struct control *control = context_of(req)->control;
    AUTO(node) dir = hold(req, ino);
    struct control_asker asker = {caller_of(req), dir, ino == FUSE_ROOT_ID, info->fh};
    g_autofree struct control_message *message = g_new0(struct control_message, 1);

    if (in_size == sizeof *message)
        memcpy(message, in, in_size);

    int result = control_answer(control, &asker, command, message);

    if (result < 0)
        reply_status(req, result);
    else if (fuse_reply_ioctl(req, 0, message, result) != 0)
        control_hang_up(control, info->fh);
}

void add_directory_operations(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdirplus = on_readdirplus;
    operations->releasedir = on_releasedir;
    operations->fsyncdir = on_fsyncdir;
    operations->ioctl = on_ioctl;
}
