#include "kernel/ids/ids.h"

#include "kernel/ids/record.h"

void ids_init(struct ids *ids, struct fs *fs)
{
    *ids = (struct ids){
        .fs = fs, .nodes = id_table_new(), .files = id_table_new(), .dirs = id_table_new()};
    id_table_give(ids->nodes, FUSE_ROOT_ID, fs_root(fs));
}

void ids_clear(struct ids *ids)
{
    id_table_free(ids->nodes);
    id_table_free(ids->files);
    id_table_free(ids->dirs);
}

static bool setattr_is_known(const struct ids *ids, const struct fuse_setattr_in *change)
{
    bool uses_handle = (change->valid & FATTR_FH) && (change->valid & FATTR_SIZE);

    return !uses_handle || id_table_find(ids->files, change->fh);
}

static bool body_is_known(const struct ids *ids, const struct fuse_in_header *request)
{
    switch (request->opcode) {
    case FUSE_READ:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_read_in, fh));
    case FUSE_WRITE:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_write_in, fh));
    case FUSE_FLUSH:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_flush_in, fh));
    case FUSE_GETLK:
    case FUSE_SETLK:
    case FUSE_SETLKW:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_lk_in, fh));
    case FUSE_FSYNC:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_fsync_in, fh));
    case FUSE_FALLOCATE:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_fallocate_in, fh));
    case FUSE_COPY_FILE_RANGE:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_copy_file_range_in, fh_in)) &&
               id_table_find(ids->files, REQUEST_FIELD(request, fuse_copy_file_range_in, fh_out));
    case FUSE_SETATTR:
        return setattr_is_known(ids, (const void *)(request + 1));
    case FUSE_READDIRPLUS:
        return id_table_find(ids->dirs, REQUEST_FIELD(request, fuse_read_in, fh));
    case FUSE_FSYNCDIR:
        return id_table_find(ids->dirs, REQUEST_FIELD(request, fuse_fsync_in, fh));
    case FUSE_IOCTL:
        return !(REQUEST_FIELD(request, fuse_ioctl_in, flags) & FUSE_IOCTL_DIR) ||
               id_table_find(ids->dirs, REQUEST_FIELD(request, fuse_ioctl_in, fh));
    case FUSE_RENAME:
        return id_table_find(ids->nodes, REQUEST_FIELD(request, fuse_rename_in, newdir));
    case FUSE_RENAME2:
        return id_table_find(ids->nodes, REQUEST_FIELD(request, fuse_rename2_in, newdir));
    case FUSE_LINK:
        return id_table_find(ids->nodes, REQUEST_FIELD(request, fuse_link_in, oldnodeid));
    default:
        return true;
    }
}

bool ids_are_known(const struct ids *ids, const struct fuse_in_header *request)
{
    switch (request->opcode) {
    case FUSE_INIT:
    case FUSE_DESTROY:
    case FUSE_INTERRUPT:
    case FUSE_NOTIFY_REPLY:
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
        return true;
    /* A handle is let go whatever has become of its node's id. */
    case FUSE_RELEASE:
        return id_table_find(ids->files, REQUEST_FIELD(request, fuse_release_in, fh));
    case FUSE_RELEASEDIR:
        return id_table_find(ids->dirs, REQUEST_FIELD(request, fuse_release_in, fh));
    default:
        return id_table_find(ids->nodes, request->nodeid) && body_is_known(ids, request);
    }
}

uint64_t id_of_entry(const struct fs_entry *entry)
{
    return entry->node ? fs_serial_of(entry->node) : 0;
}

void ids_count_lookup(struct ids *ids, const struct fs_entry *entry)
{
    if (!entry->node)
        return;
    if (id_table_give(ids->nodes, id_of_entry(entry), entry->node))
        node_ref(entry->node);
    record_node(ids->record, entry->node);
}

void ids_forget(struct ids *ids, uint64_t id, uint64_t lookups)
{
    struct node *node = id == FUSE_ROOT_ID ? NULL : id_table_find(ids->nodes, id);

    if (!node)
        return;
    record_node(ids->record, node);
    if (id_table_take_back(ids->nodes, id, lookups))
        node_unref(node);
}

uint64_t ids_add_file(struct ids *ids, struct handle *handle)
{
    id_table_give(ids->files, fs_serial_of_file(handle), handle);
    record_file(ids->record, handle);
    return fs_serial_of_file(handle);
}

uint64_t ids_add_dir(struct ids *ids, struct dir_handle *handle)
{
    id_table_give(ids->dirs, fs_serial_of_dir(handle), handle);
    record_dir(ids->record, handle);
    return fs_serial_of_dir(handle);
}

struct handle *ids_remove_file(struct ids *ids, uint64_t id)
{
    record_closing(ids->record, ENTRY_FILE, id);
    return id_table_take_back(ids->files, id, 1);
}

struct dir_handle *ids_remove_dir(struct ids *ids, uint64_t id)
{
    record_closing(ids->record, ENTRY_DIR, id);
    return id_table_take_back(ids->dirs, id, 1);
}
