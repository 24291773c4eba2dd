/* Private to kernel/: the numbers by which the kernel knows nodes and handles.
 *
 * An id is the serial of a node or a handle, so none is ever used twice, even by a successor.
 * The table counts the kernel's lookups of a node, and holds one reference for them
 * all. */
#pragma once

#include <linux/fuse.h>

#include "fs/fs.h"
#include "kernel/ids/id_table.h"

/* A field of the structure that follows a request's header. */
#define REQUEST_FIELD(request, type, field) (((const struct type *)((request) + 1))->field)

struct ids {
    struct fs *fs;
    struct id_table *nodes;
    struct id_table *files;
    struct id_table *dirs;
    struct record *record; /* told of every change; NULL without a supervisor */
};

void ids_init(struct ids *ids, struct fs *fs);
/* What the kernel still holds is left for fs_finish and fs_free. */
void ids_clear(struct ids *ids);

/* Whether every id that the request's handler will look up is in its table. */
bool ids_are_known(const struct ids *ids, const struct fuse_in_header *request);

/* 0 for an entry with no node. */
uint64_t id_of_entry(const struct fs_entry *entry);

/* Counts one lookup of the entry's node, if it has one. The caller keeps its own reference. */
void ids_count_lookup(struct ids *ids, const struct fs_entry *entry);
/* Ignores an unknown id, and the root. */
void ids_forget(struct ids *ids, uint64_t id, uint64_t lookups);

uint64_t ids_add_file(struct ids *ids, struct handle *handle);
uint64_t ids_add_dir(struct ids *ids, struct dir_handle *handle);
/* Each returns the handle, for the caller to release. */
struct handle *ids_remove_file(struct ids *ids, uint64_t id);
struct dir_handle *ids_remove_dir(struct ids *ids, uint64_t id);
