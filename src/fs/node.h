/* Private to fs/: the tree of known names, which is both the inode table and the metadata cache.
 *
 * A node is held by the kernel, by operations and by its children. One that nobody holds stays
 * as a cache entry until room is needed. A node never changes its kind, nor its generation except
 * by our own doing: what another client replaces is detached, and a new node takes the name. */
#pragma once

#include "base/sync.h"
#include "fs/fs.h"

enum node_kind {
    NODE_MISSING,
    NODE_FILE,
    NODE_DIR
};

/* A `known_at` that has expired whatever the TTL. */
#define NEVER_KNOWN 0

struct directory {
    GHashTable *children; /* name to node */
    int64_t listed_at;    /* when the last listing that ran to its end began */
    int64_t forgot_at;    /* when a child that exists last left the cache */
    struct first_page *first_page;
};

struct node {
    struct fs *fs;
    struct node *parent; /* NULL for the root, and once detached */
    char *name;
    struct object *object; /* a file's object or a directory's marker; else NULL */
    union {
        struct directory *dir;
        struct open_file *file; /* NULL unless it is open */
    };
    uint64_t ino;
    int64_t known_at; /* when the request that told us about it began */
    GList link;       /* in the `held` or the `cached` of its fs */
    uint64_t refs;
    enum node_kind kind;
    bool asking; /* a request about this name is in flight */
};

struct fs {
    struct fs_config config;
    struct store *store;
    struct read_ahead *read_ahead;
    struct timespec mounted_at;
    uid_t own_uid;
    gid_t own_gid;

    struct node *root;
    uint64_t last_ino;
    GQueue held;
    GQueue cached; /* least recently used first */
    size_t cached_bytes;
    bool evicting;
    struct waitq answered; /* woken when a node stops `asking` */

    GQueue file_handles;
    GQueue dir_handles;
};

/* A clock for `known_at`, which never gives the same time twice. */
int64_t node_clock(void);

struct node *node_new_root(struct fs *fs);
/* Frees every node, whoever holds it. */
void node_free_all(struct fs *fs);

/* A reference to the child, or NULL. */
struct node *node_child(struct node *dir, const char *name);

/* Records what a request that `began` then found under `name`, unless something newer is known.
 * Returns a reference to whatever has the name now. */
struct node *node_learn(struct node *dir, const char *name, enum node_kind kind,
                        const struct object *object, int64_t began);

/* Takes the node out of the tree, leaving its name unknown. The caller holds a reference. */
void node_detach(struct node *node);

/* Whether it can still be reached from the root. */
bool node_is_linked(const struct node *node);

/* How much longer what is known of the node may be trusted; 0 if it has expired. */
int64_t node_ttl(const struct node *node);
int64_t ttl_left(int64_t known_at, int64_t ttl);

/* The object name of `name` in the linked `dir`; "" gives the directory's own. */
char *node_path(const struct node *dir, const char *name);
