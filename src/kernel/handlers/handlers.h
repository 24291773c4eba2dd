/* Private to kernel/: the handlers, which decode a request, call fs/ and reply. */
#pragma once

#include <fuse_lowlevel.h>

#include "fs/fs.h"
#include "kernel/control/control.h"
#include "kernel/handlers/window.h"
#include "kernel/ids/ids.h"

/* The session's user data. */
struct kernel_context {
    struct dispatcher *dispatcher; /* first, as dispatcher_new asks */
    struct fs *fs;
    struct ids ids;
    struct control *control;

    struct kernel_window *window; /* NULL unless it is ours to choose */
    bool direct_io;
    /* Locks come to us. The kernel then trusts no name or attribute, so that we can expire them
     * all. */
    bool shared_locks;
    unsigned max_read; /* as in -o; 0 if it is not there */
};

/* Each fills in its own handlers. */
void add_name_operations(struct fuse_lowlevel_ops *operations);
void add_attribute_operations(struct fuse_lowlevel_ops *operations);
void add_directory_operations(struct fuse_lowlevel_ops *operations);
void add_file_operations(struct fuse_lowlevel_ops *operations);
void add_lock_operations(struct fuse_lowlevel_ops *operations);

/* Any close of a file ends its process's fcntl locks on it. */
TASK_FN int unlock_on_close(struct handle *handle, uint64_t owner);
