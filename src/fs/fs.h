/* A bucket as a tree of files: the operations that the kernel asks for.
 *
 * Each returns 0 or a negative errno. The caller keeps a reference to every node and handle that
 * it passes, for the whole call. */
#pragma once

#include <sys/stat.h>

#include "read/prefetcher.h"

struct fs_config {
    /* Shown in place of what is stored; -1 to show what is stored. */
    int64_t uid;
    int64_t gid;
    int64_t file_mode;
    int64_t dir_mode;

    bool implicit_dirs;
    int64_t ttl; /* these two may be FOREVER */
    int64_t negative_ttl;
    size_t cache_bytes; /* for names that neither the kernel nor an operation holds */
};

struct fs;
struct node;
struct handle;
struct dir_handle;

struct fs *fs_new(const struct fs_config *config, struct store *store,
                  struct read_ahead *read_ahead);
/* Drops whatever the kernel still held. No operation may be in progress. */
TASK_FN void fs_free(struct fs *fs);

struct node *fs_root(struct fs *fs);

struct node *node_ref(struct node *node);
void node_unref(struct node *node);
DEFINE_AUTO(node, node_unref)

/* Names */

struct fs_entry {
    struct node *node; /* NULL if the name is missing */
    struct stat attributes;
    int64_t ttl; /* how much longer this may be trusted */
};

/* A missing name is a success. The caller gets a reference to any node found. */
TASK_FN int fs_lookup(struct node *dir, const char *name, struct fs_entry *entry);
/* Gives no reference. */
TASK_FN int fs_getattr(struct node *node, struct fs_entry *entry);
TASK_FN int fs_readlink(struct node *node, char **target);

/* Directories */

/* Takes an entry, or returns false to end the batch. `next` is the offset that follows it. The
 * node is lent, and is NULL for "." and "..". Must not yield. */
typedef bool emit_fn(void *arg, const char *name, const struct fs_entry *entry, uint64_t next);

struct dir_handle *fs_opendir(struct node *dir);
/* Emits entries from `offset` on; none means the end. Offset 0 lists the bucket afresh. */
TASK_FN int fs_readdir(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg);
TASK_FN void fs_releasedir(struct dir_handle *handle);

/* Files */

/* -ESTALE if the node's object has been replaced, which makes the kernel look it up again. */
TASK_FN int fs_open(struct node *node, int flags, struct handle **handle);
TASK_FN int fs_read(struct handle *handle, uint64_t offset, size_t size, deliver_fn *deliver,
                    void *arg);
/* Waits for the operations that still use the handle. */
TASK_FN void fs_release(struct handle *handle);
