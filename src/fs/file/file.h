/* The room for open files: their handles, reading and writing, and when a draft is committed. */
#pragma once

#include "fs/node/public.h"

struct handle;

/* Keeps the handle from being released until the end of the scope, which the kernel stops doing
 * when a caller is killed: `AUTO(handle) in_use = handle_use(handle)`. */
struct handle *handle_use(struct handle *handle);
void handle_unuse(struct handle *handle);
DEFINE_AUTO(handle, handle_unuse)

/* -ESTALE if the node's object has been replaced, which makes the kernel look it up again. */
TASK_FN int fs_open(struct node *node, int flags, pid_t thread, struct handle **handle);
/* The first read to fail the checksum gives -EBADMSG: the caller must drop what it has cached of
 * the file. Later ones give -EIO. */
TASK_FN int fs_read(struct handle *handle, uint64_t offset, size_t size, deliver_fn *deliver,
                    void *arg);

/* Waits only for the local disk. Call fs_throttle next, before acknowledging the write. */
TASK_FN int fs_write(struct handle *handle, pid_t thread, bool from_mapping, uint64_t offset,
                     const void *data, size_t size);
TASK_FN void fs_throttle(struct handle *handle);

/* `mode` is that of fallocate(2). */
int fs_allocate(struct handle *handle, pid_t thread, int mode, uint64_t offset, uint64_t length);

/* Returns how many bytes the server copied, or -EOPNOTSUPP to have the kernel read and write. */
TASK_FN int64_t fs_copy(struct handle *from, uint64_t from_offset, struct handle *to,
                        uint64_t to_offset, uint64_t length, pid_t thread);

/* One close of a descriptor, which commits unless that could publish a half-written file. */
TASK_FN int fs_flush(struct handle *handle, pid_t thread);
/* Says, before any yield, that the failure of that or of fs_sync reached nobody. */
void fs_note_unheard(struct handle *handle);

/* Waits for the operations that still use the handle. The last writer's release commits. */
TASK_FN void fs_release(struct handle *handle);
