/* Private to kernel/: decoding requests and replying to them. */
#pragma once

#include "kernel/operations.h"

struct kernel_context *context_of(fuse_req_t req);
struct caller caller_of(fuse_req_t req);

/* To the kernel, a node is its address. Each lookup that it counts is a reference. */
struct node *node_of(fuse_req_t req, fuse_ino_t ino);
/* A reference of our own: the kernel may forget a node in mid-operation if the caller is killed. */
struct node *hold(fuse_req_t req, fuse_ino_t ino);

struct handle *file_of(const struct fuse_file_info *info);
struct dir_handle *dir_of(const struct fuse_file_info *info);

struct fuse_entry_param encode_entry(const struct fs_entry *entry);

/* `result` is 0 or a negative errno, and the entry is used only if it is 0. */
void reply_status(fuse_req_t req, int result);
void reply_attributes(fuse_req_t req, int result, const struct fs_entry *entry);
/* Passes the entry's reference on to the kernel. */
void reply_entry(fuse_req_t req, int result, const struct fs_entry *entry);
