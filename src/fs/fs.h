/* A bucket as a tree of files: the operations that the kernel asks for. Those that belong to one
 * room are in its header; this folder's own files hold those that span several.
 *
 * Each returns 0 or a negative errno. The caller keeps a reference to every node and handle that
 * it passes, for the whole call. */
#pragma once

#include <sys/stat.h>

#include "fs/attr/attr.h"
#include "fs/dir/dir.h"
#include "fs/file/file.h"
#include "fs/locks/locks.h"
#include "fs/write_back/write_back.h"

TASK_FN struct fs *fs_new(const struct fs_config *config, struct store *store,
                          struct staging *staging);

/* A root in which each name opens the bucket of that name, on its first lookup. `open` returns a
 * negative errno, or gives a store that outlives the filesystem. It never fails for a bucket that
 * `was_open` in an earlier daemon. */
typedef TASK_FN int open_bucket_fn(void *arg, const char *bucket, bool was_open,
                                   struct store **store);
TASK_FN struct fs *fs_new_dynamic(const struct fs_config *config, struct staging *staging,
                                  open_bucket_fn *open, void *arg);

/* Tries to commit the open files that overwrite nothing, as a precaution when the daemon may soon
 * be killed. */
TASK_FN void fs_commit_open_files(struct fs *fs);

bool fs_has_names_on_disk(const struct fs *fs);
/* For a mount that `serves_stale`, and starts without an answer from the server. */
void fs_note_outage(struct fs *fs);

/* Gives up on what is being done in the background, which operations may be waiting for. */
void fs_cancel_chores(struct fs *fs);

/* Says that no more requests will come, perhaps while the mount is `in_use`. An overwrite
 * that is cut off so is saved rather than committed. */
void fs_note_hang_up(struct fs *fs, bool in_use);

/* Closes whatever the kernel left open, committing its drafts; once cancelled, saves them in the
 * temp directory instead. No operation may be in progress. Returns false if any change since the
 * mount began has failed to reach the bucket with nobody to tell. */
TASK_FN bool fs_finish(struct fs *fs);
TASK_FN void fs_free(struct fs *fs);

struct node *fs_root(struct fs *fs);
/* Unlike its inode number, this is never another node's. That of the first root is 1. */
uint64_t fs_serial_of(const struct node *node);
/* Nor has a handle the serial of anything else. */
uint64_t fs_serial_of_file(const struct handle *handle);
uint64_t fs_serial_of_dir(const struct dir_handle *handle);

/* These two wait until the changes to a file, or under way beneath `dir`, are in the bucket. They
 * also give -EIO for one there that failed with nobody to tell, until fs_note_heard says, before
 * any yield, that an error has reached its caller. */
TASK_FN int fs_sync(struct handle *handle);
TASK_FN int fs_syncdir(struct node *dir);
void fs_note_heard(struct node *node, int error);

/* Names */

/* For the log: "/dir/file", from the mount point. A node that has left the tree has "(gone)" in
 * place of the directories that it was in. */
char *fs_path_of(const struct node *node);

/* A missing name is a success. The caller gets a reference to any node found. */
TASK_FN int fs_lookup(struct node *dir, const char *name, struct fs_entry *entry);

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

/* The file exists only on this mount until its first commit, unless `create_empty` is set. */
TASK_FN int fs_create(struct node *dir, const char *name, int flags,
                      const struct fs_template *template, struct fs_entry *entry,
                      struct handle **handle);

/* Gives `name` to a copy of the file, in one step and only if the bucket has nothing of that name.
 * -EPERM unless `dir` is the file's own directory and the server honours conditions. Gives a
 * reference to the new node. */
TASK_FN int fs_link(struct node *node, struct node *dir, const char *name, struct fs_entry *entry);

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

/* A NULL `value` removes it. `flags` are those of setxattr(2). */
TASK_FN int fs_setxattr(struct node *node, const char *name, GBytes *value, int flags);
