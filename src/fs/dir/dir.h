/* The room for reading directories: what has a name now, and which names there are. */
#pragma once

#include "fs/node/public.h"

struct dir_handle;

/* Gives no reference. */
TASK_FN int fs_getattr(struct node *node, struct fs_entry *entry);

/* Takes an entry, or returns false to end the batch. `next` is the offset that follows it. The
 * node is lent, and is NULL if the kernel is to get only the name, type and number. Must not
 * yield. */
typedef bool emit_fn(void *arg, const char *name, const struct fs_entry *entry, uint64_t next);

struct dir_handle *fs_opendir(struct node *dir, pid_t thread);

struct list_caching {
    bool use;  /* this handle reads and fills the copy */
    bool keep; /* otherwise the copy is dropped */
};

/* What the kernel is to do with its copy of the listing, at the open that made `handle`. */
struct list_caching fs_list_caching(const struct dir_handle *handle);

/* Lists the tree into the metadata cache until that is full, passing over what cannot be listed.
 * The second does it in the background. Neither is for a dynamic mount. */
TASK_FN void fs_preload(struct fs *fs);
void fs_start_preload(struct fs *fs);

/* Emits entries from `offset` on; none means the end. Offset 0 lists the bucket afresh, and any
 * other that the handle has given stands for the place after its name. */
TASK_FN int fs_readdir(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg);
TASK_FN void fs_releasedir(struct dir_handle *handle);
