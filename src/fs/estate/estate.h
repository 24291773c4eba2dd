/* The room for the **estate**: what a daemon leaves to the one that takes over its mount.
 *
 * For a reload it is **whole**, drafts and all, and is packed once the filesystem has wound down.
 * Against a crash it is brief, and kept up to date all the time: it has names and versions, and
 * says which files had content that would die. */
#pragma once

#include "base/pack.h"
#include "fs/fs.h"

/* Why there is no point in winding down at present; or NULL. */
const char *fs_obstacle(struct fs *fs);
/* No operation may be in progress. Call it over and over, until it gives NULL in place of what it
 * is waiting for; then pack without yielding. With `hurry`, it gives up on what only saves time. */
const char *fs_wind_down(struct fs *fs, bool hurry);
void fs_wind_up(struct fs *fs);

/* A new array of the nodes that anything holds. It has no references. */
GPtrArray *fs_held_nodes(struct fs *fs);
/* Whether a brief estate needs the node even if the kernel does not know it. */
bool fs_node_matters(const struct node *node);
struct node *fs_node_of_file(const struct handle *handle);

/* After a brief packing, the watcher hears of the node's next change. */
void fs_pack_node(struct node *node, struct pack *pack, bool whole);
void fs_pack_file(struct handle *handle, struct pack *pack);
void fs_pack_dir(struct dir_handle *handle, struct pack *pack, bool whole);
/* Whether it has gone on to other names since its last brief packing. */
bool fs_dir_has_turned(const struct dir_handle *handle);
/* What only a whole estate has: the backlog and the lease on shared locks. */
void fs_pack_rest(struct fs *fs, struct pack *pack);

/* Takes up an estate, in a filesystem that is new. Its journal is open, and has been replayed if
 * the estate is brief. The steps come in this order, and what is packed must outlast them all. */
struct heir;

struct heir *heir_new(struct fs *fs, bool whole);
/* The root comes first. Gives no reference. */
TASK_FN struct node *heir_revive_node(struct heir *heir, uint64_t serial, struct pack *pack);
void heir_link_nodes(struct heir *heir);
/* These two give NULL if the node is not there. */
struct handle *heir_revive_file(struct heir *heir, uint64_t serial, struct pack *pack);
struct dir_handle *heir_revive_dir(struct heir *heir, uint64_t serial, struct pack *pack);
TASK_FN void heir_revive_rest(struct heir *heir, struct pack *pack);
/* Says that a write to the node was cut off, so that it cannot pass for whole. */
void heir_lose(struct heir *heir, struct node *node);

/* A file whose content the kernel must forget, under this name too if `dir` is not 0. */
struct casualty {
    uint64_t serial;
    uint64_t dir;
    char name[];
};

/* Frees `heir`, and gives an array that owns its `struct casualty *`. */
TASK_FN GPtrArray *heir_finish(struct heir *heir);
