/* Private to kernel/: decoding requests and replying to them. */
#pragma once

#include "kernel/handlers/handlers.h"

struct kernel_context *context_of(fuse_req_t req);
struct caller caller_of(fuse_req_t req);

struct ids *ids_of(fuse_req_t req);

/* The dispatcher has made sure that a request's ids are known, which holds until its handler first
 * yields. So call these four before that. */
struct node *node_of(fuse_req_t req, fuse_ino_t ino);
/* A reference of our own: the kernel may forget a node in mid-operation if the caller is killed. */
struct node *hold(fuse_req_t req, fuse_ino_t ino);
struct handle *file_of(fuse_req_t req, const struct fuse_file_info *info);
struct dir_handle *dir_of(fuse_req_t req, const struct fuse_file_info *info);

struct fuse_entry_param encode_entry(fuse_req_t req, const struct fs_entry *entry);

/* `result` is 0 or a negative errno, and the entry is used only if it is 0. */
void reply_status(fuse_req_t req, int result);
void reply_attributes(fuse_req_t req, int result, const struct fs_entry *entry);
/* Counts a lookup if the kernel gets the reply, and drops the entry's reference. */
void reply_entry(fuse_req_t req, int result, const struct fs_entry *entry);
