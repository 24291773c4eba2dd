/* A bucket as a tree of files: the operations that the kernel asks for.
 *
 * Each returns 0 or a negative errno. The caller keeps a reference to every node and handle that
 * it passes, for the whole call. */
#pragma once

#include <sys/stat.h>

#include "write/draft.h"

struct fs_config {
    /* Shown in place of what is stored; -1 to show what is stored. */
    int64_t uid;
    int64_t gid;
    int64_t file_mode;
    int64_t dir_mode;

    bool implicit_dirs;
    bool finalize; /* an appendable object, when its last writer closes it */
    int64_t ttl;   /* these two may be FOREVER */
    int64_t negative_ttl;
    int64_t list_ttl;              /* how long the kernel may reuse a listing; may be FOREVER */
    size_t cache_bytes;            /* for names that neither the kernel nor an operation holds */
    struct read_ahead *read_ahead; /* fetches the files that are expected to be read next */
    size_t backlog_bytes;          /* of memory, for changes that wait in the journal */

    uint64_t rename_limit; /* most objects in a directory that is renamed one by one */
    bool old_symlinks;     /* write the target in the metadata alone */
    bool create_empty;     /* fs_create makes an empty object at once */
    bool verify_opens;     /* fs_open asks the bucket */
};

struct fs;
struct node;
struct handle;
struct dir_handle;

struct fs *fs_new(const struct fs_config *config, struct store *store, struct staging *staging);

/* A root in which each name opens the bucket of that name, on its first lookup. `open` returns a
 * negative errno, or gives a store that outlives the filesystem. */
typedef TASK_FN int open_bucket_fn(void *arg, const char *bucket, struct store **store);
struct fs *fs_new_dynamic(const struct fs_config *config, struct staging *staging,
                          open_bucket_fn *open, void *arg);

/* Turns write-back on, for one bucket. Sends nothing. */
struct journal_config;
TASK_FN bool fs_open_journal(struct fs *fs, const struct journal_config *config,
                             unsigned connections, GError **error);
/* Makes the changes that an earlier mount left, if any. Comes before every operation. */
TASK_FN bool fs_replay_journal(struct fs *fs, GError **error);

/* Tries to commit the files that are open, as a precaution when the daemon may soon be killed. */
TASK_FN void fs_commit_open_files(struct fs *fs);

/* Gives up on what is being done in the background, which operations may be waiting for. */
void fs_cancel_chores(struct fs *fs);

/* Closes whatever the kernel left open, committing every draft; once cancelled, saves them in the
 * temp directory instead. No operation may be in progress. Returns false if any change since the
 * mount began has failed to reach the bucket with nobody to tell. */
TASK_FN bool fs_finish(struct fs *fs);
TASK_FN void fs_free(struct fs *fs);

struct node *fs_root(struct fs *fs);

struct node *node_ref(struct node *node);
void node_unref(struct node *node);
DEFINE_AUTO(node, node_unref)

/* Who is asking. `thread` is 0 for a caller in another pid namespace. */
struct caller {
    uid_t uid;
    gid_t gid;
    pid_t thread;
};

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

/* What to make: a directory, a symlink to `target`, a special file or an empty file. */
struct fs_template {
    mode_t mode;
    dev_t device;
    const char *target;
    struct caller caller;
};

/* Gives a reference, as fs_lookup does. */
TASK_FN int fs_make(struct node *dir, const char *name, const struct fs_template *template,
                    struct fs_entry *entry);

/* These three fail with -ESTALE if the bucket is not as the cache said, which makes the kernel
 * look the names up again and retry. */
TASK_FN int fs_unlink(struct node *dir, const char *name);
TASK_FN int fs_rmdir(struct node *dir, const char *name);
TASK_FN int fs_rename(struct node *dir, const char *name, struct node *new_dir,
                      const char *new_name, bool may_replace);

/* Attributes */

/* NULL leaves an attribute alone. A time may be UTIME_NOW. */
struct fs_attributes {
    const mode_t *mode;
    const uid_t *uid;
    const gid_t *gid;
    const off_t *size;
    const struct timespec *atime;
    const struct timespec *mtime;
    bool clear_set_id; /* as fs_clear_set_id does, unless `mode` is given */
};

/* `handle` is the one that the change came through, or NULL. */
TASK_FN int fs_setattr(struct node *node, struct handle *handle, pid_t thread,
                       const struct fs_attributes *wanted, struct fs_entry *entry);
/* Takes away the bits that would run a file as its owner or group, as a change to it must.
 * Returns 1 if it had any. */
TASK_FN int fs_clear_set_id(struct node *node);

TASK_FN int fs_getxattr(const struct node *node, const char *name, GBytes **value);
/* The names, each ending in NUL. */
GBytes *fs_listxattr(const struct node *node);
/* A NULL `value` removes it. `flags` are those of setxattr(2). */
TASK_FN int fs_setxattr(struct node *node, const char *name, GBytes *value, int flags);

/* Directories */

/* Takes an entry, or returns false to end the batch. `next` is the offset that follows it. The
 * node is lent, and is NULL if the kernel is to get only the name, type and number. Must not
 * yield. */
typedef bool emit_fn(void *arg, const char *name, const struct fs_entry *entry, uint64_t next);

struct dir_handle *fs_opendir(struct node *dir, pid_t thread);

enum list_caching {
    LIST_UNCACHED,
    LIST_CACHE_AFRESH,
    LIST_CACHE_KEPT
};

/* What the kernel is to do with its copy of the listing, at an open that is happening now. */
enum list_caching fs_list_caching(struct node *dir);

/* Lists the tree into the metadata cache until that is full, passing over what cannot be listed.
 * The second does it in the background. Neither is for a dynamic mount. */
TASK_FN void fs_preload(struct fs *fs);
void fs_start_preload(struct fs *fs);

/* Emits entries from `offset` on; none means the end. Offset 0 lists the bucket afresh. */
TASK_FN int fs_readdir(struct dir_handle *handle, uint64_t offset, emit_fn *emit, void *arg);
/* Waits for the changes under way beneath `dir`. -EIO, once, if one there has been lost. */
TASK_FN int fs_syncdir(struct node *dir);
TASK_FN void fs_releasedir(struct dir_handle *handle);

/* Files */

/* -ESTALE if the node's object has been replaced, which makes the kernel look it up again. */
TASK_FN int fs_open(struct node *node, int flags, pid_t thread, struct handle **handle);
/* The file exists only on this mount until its first commit, unless `create_empty` is set. */
TASK_FN int fs_create(struct node *dir, const char *name, int flags,
                      const struct fs_template *template, struct fs_entry *entry,
                      struct handle **handle);
TASK_FN int fs_read(struct handle *handle, uint64_t offset, size_t size, deliver_fn *deliver,
                    void *arg);

/* Waits only for the local disk. Call fs_throttle next, before acknowledging the write. */
TASK_FN int fs_write(struct handle *handle, pid_t thread, uint64_t offset, const void *data,
                     size_t size);
TASK_FN void fs_throttle(struct handle *handle);

/* `mode` is that of fallocate(2). */
int fs_allocate(struct handle *handle, pid_t thread, int mode, uint64_t offset, uint64_t length);

/* Returns how many bytes the server copied, or -EOPNOTSUPP to have the kernel read and write. */
TASK_FN int64_t fs_copy(struct handle *from, uint64_t from_offset, struct handle *to,
                        uint64_t to_offset, uint64_t length, pid_t thread);

/* One close of a descriptor, which commits unless that could publish a half-written file. */
TASK_FN int fs_flush(struct handle *handle, pid_t thread);
TASK_FN int fs_sync(struct handle *handle);
/* Says, before any yield, that the failure of one of those two reached nobody. */
void fs_note_unheard(struct handle *handle);

/* Waits for the operations that still use the handle. The last writer's release commits. */
TASK_FN void fs_release(struct handle *handle);
