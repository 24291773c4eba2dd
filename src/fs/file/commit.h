/* Private to fs/: publishing the draft of a locked file. A clean or removed one is left alone. */
#pragma once

#include "fs/file/file.h"
#include "fs/node/node.h"

/* The caller passes any failure on: to a program that is writing the file, or to one that may know
 * nothing of its draft. */
TASK_FN int commit_for_writer(struct node *node);
TASK_FN int commit_for_bystander(struct node *node);

/* For a writer that will not be closed, and whose only lock is this one. Leaves the commit to any
 * other writer. */
TASK_FN int commit_truncation(struct node *node);

/* The part of fsync that commits. Takes the lock itself. */
TASK_FN int commit_handle(struct handle *handle);

/* The same for a directory: files beneath it that are still open, and whose commit failed at a
 * close that nobody heard. Gives -EIO if they fail again, or have been changed since. */
TASK_FN int commit_unheard_files(struct node *dir);

/* Call it before locking the node for a change that would make a commit pointless. One that a close
 * or a truncation by name began then stops early, and starts afresh after that change if it is
 * still needed. */
void commit_ask_for_way(struct node *node);

/* Files that are committed side by side when a mount ends. */
#define FINAL_COMMITS_AT_ONCE 32

/* Does nothing while the file has a writer. Otherwise it leaves the file clean: committed, or else
 * saved in the temp directory. */
TASK_FN void commit_unattended(struct node *node);

/* As fs_commit_open_files, within one bucket. */
TASK_FN void commit_open_files(struct fs *fs);

/* Keeps the overwrites that writers have not finished from being committed: all that are open if
 * the mount was `in_use`. Otherwise the kernel may merely have dropped a release. */
void abandon_open_files(struct fs *fs, bool in_use);
