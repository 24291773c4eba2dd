#include "kernel/dispatcher/op_metrics.h"

#include <linux/fuse.h>

#include "base/iov.h"

enum fs_op fs_op_of(uint32_t opcode)
{
    static const enum fs_op ops[] = {
        [FUSE_LOOKUP] = FS_OP_LookUpInode,
        [FUSE_GETATTR] = FS_OP_GetInodeAttributes,
        [FUSE_SETATTR] = FS_OP_SetInodeAttributes,
        [FUSE_FORGET] = FS_OP_ForgetInode,
        [FUSE_BATCH_FORGET] = FS_OP_BatchForget,
        [FUSE_MKDIR] = FS_OP_MkDir,
        [FUSE_MKNOD] = FS_OP_MkNode,
        [FUSE_CREATE] = FS_OP_CreateFile,
        [FUSE_LINK] = FS_OP_CreateLink,
        [FUSE_SYMLINK] = FS_OP_CreateSymlink,
        [FUSE_READLINK] = FS_OP_ReadSymlink,
        [FUSE_RENAME] = FS_OP_Rename,
        [FUSE_RENAME2] = FS_OP_Rename,
        [FUSE_RMDIR] = FS_OP_RmDir,
        [FUSE_UNLINK] = FS_OP_Unlink,
        [FUSE_OPENDIR] = FS_OP_OpenDir,
        [FUSE_READDIR] = FS_OP_ReadDir,
        [FUSE_READDIRPLUS] = FS_OP_ReadDirPlus,
        [FUSE_RELEASEDIR] = FS_OP_ReleaseDirHandle,
        [FUSE_OPEN] = FS_OP_OpenFile,
        [FUSE_READ] = FS_OP_ReadFile,
        [FUSE_WRITE] = FS_OP_WriteFile,
        [FUSE_FSYNC] = FS_OP_SyncFile,
        [FUSE_FSYNCDIR] = FS_OP_SyncFile,
        [FUSE_FLUSH] = FS_OP_FlushFile,
        [FUSE_RELEASE] = FS_OP_ReleaseFileHandle,
    };

    return opcode < G_N_ELEMENTS(ops) ? ops[opcode] : FS_OP_Others;
}

void op_metrics_count_read(const struct iovec *iov, size_t count)
{
    size_t size = iov_length(iov, count);

    metrics.bytes_read += size;
    metrics_count_read_size(size);
}
