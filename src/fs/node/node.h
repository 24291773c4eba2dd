/* The room for what a mount knows: the tree of names, which is also the metadata cache, with the
 * claims on it and the state of open files. Every other room of fs/ builds on it.
 *
 * A node is held by the kernel, by operations and by its children. One that nobody holds stays
 * as a cache entry until room is needed. A node never changes its kind, nor its version except
 * by our own doing: what another client replaces is detached, and a new node takes the name. */
#pragma once

#include "fs/node/state.h"

enum node_kind {
    NODE_MISSING,
    NODE_FILE,
    NODE_DIR
};

/* A `known_at` that has expired whatever the TTL. */
#define NEVER_KNOWN 0

/* Of a directory's listing; see --kernel-list-cache-ttl-secs. */
struct kernel_copy {
    int64_t began;           /* when the kernel was last told to drop it */
    struct timespec changed; /* the directory's, at that time */
    unsigned readers;        /* open handles that use it */
};

struct directory {
    GHashTable *children; /* name to node */
    int64_t listed_at;    /* when the last listing that ran to its end began */
    int64_t forgot_at;    /* when a child that exists was last dropped or passed over */
    int64_t forgot_up_to; /* the latest `known_at` of any child that has left the cache */
    GHashTable *locals;   /* the set of children that are `local`; NULL if there are none */
    struct first_page *first_page;
    struct kernel_copy kernel_copy;
    GData *guesses; /* what predict/ keeps about it */
    GList emptied;  /* in the `emptied` of its fs if it has data; see node_note_emptied */
    /* A GRefString, while it was last listed without its marker, so that `object` may be out of
     * date: the first directory on that page, relative to the parent. Otherwise NULL. */
    char *markers_from;
    unsigned creations;   /* in a row: with no listing between them, nor a name left missing */
    unsigned last_miss;   /* a digest of such a name, until it is made; otherwise 0 */
    bool few_folders;     /* its last listing had so few that their markers cost no time */
    bool listing_markers; /* of its children; see dir/markers.h */
    bool vanished;        /* for now, it seems: jobs remove a directory and make it again */
    bool moving;          /* it is being renamed */
};

struct node {
    struct fs *fs;
    struct node *parent; /* NULL for the root, and once detached */
    char *name;
    struct object *object; /* a file's object or a directory's marker, if it has one */
    GHashTable *unsaved;   /* metadata that the object lacks, as store_patch takes it; or NULL */
    union {
        struct directory *dir;
        struct open_file *file; /* NULL unless it is open */
    };
    uint64_t ino;             /* a serial, which is never used twice */
    uint64_t number;          /* see inode_number.h; 0 until it is shown */
    int64_t known_at;         /* when the request that told us about it began */
    int64_t measured_at;      /* the same, for the last to ask an unfinalized object its size */
    int64_t described_at;     /* and for the last that gave its metadata */
    struct timespec modified; /* an mtime that overrides the metadata's; zero if none */
    struct timespec changed;  /* when this mount last changed it; zero if never */
    GList link;               /* in the `held` or the `cached` of its fs */
    uint64_t refs;
    enum node_kind kind;
    uint32_t set_mark; /* see predict/set_members.h */
    bool asking;       /* a request about this name is in flight */
    bool looked_up;    /* a request of its own told us about it, and it has not been opened since */
    bool locked;       /* see claim.h */
    bool local;        /* it is ahead of the bucket, so replies cannot overrule it */
    bool queued;       /* a change in the backlog will give it its object; see backlog.h */
    bool size_is_news; /* it has grown since its attributes were last given out */
    bool was_read_whole; /* so the kernel has its pages, unless it has needed the room */
    bool watched;        /* the watcher of its fs wants to hear of its next change */
    bool kept;           /* in the `kept` of its fs; see attr/kept.h */
    bool removed;        /* by us; unlike one that was detached, it has nothing to commit */
};

/* A clock for `known_at`, which never gives the same time twice. */
int64_t node_clock(void);

/* Nodes and handles share one series of serials, in all the buckets of a dynamic mount. */
uint64_t next_serial(void);
/* Moves it past any that an earlier daemon can have given. */
void skip_earlier_serials(void);

struct node *node_new_root(struct fs *fs);
/* A reference to a node that is in no directory. */
struct node *node_new(struct fs *fs, const char *name, enum node_kind kind);
/* Tells the watcher that what a successor would need to know of a held node has changed. */
void node_report(struct node *node);
/* Frees every node, whoever holds it. */
void node_free_all(struct fs *fs);

/* Evicts until the cache is within its share. */
void node_trim_cache(struct fs *fs);

/* A reference to the child, or NULL. */
struct node *node_child(struct node *dir, const char *name);

/* Records what a request that `began` then found under `name`, unless something newer is known.
 * Returns a reference to whatever has the name now. */
struct node *node_learn(struct node *dir, const char *name, enum node_kind kind,
                        const struct object *object, int64_t began);
/* The same for a directory whose marker was not asked for. */
struct node *node_learn_bare_dir(struct node *dir, const char *name, char *markers_from,
                                 int64_t began);
/* Whether it is such a directory, whose attributes are not to be trusted. */
bool node_lacks_marker(const struct node *node);

/* Whether it is such a directory, or any node whose object is `undescribed`. */
bool node_is_undescribed(const struct node *node);

/* Gives `name` to a new node that we have made, and returns a reference to it. */
struct node *node_make(struct node *dir, const char *name, enum node_kind kind,
                       const struct object *object);

/* Records our own change to a node, which now has `object`, in its ctime too. */
void node_update(struct node *node, const struct object *object);

/* The same, but the ctime stays. */
void node_update_quietly(struct node *node, const struct object *object);

/* These two record our own removal or renaming of a linked node. */
void node_remove(struct node *node);
void node_move(struct node *node, struct node *dir, const char *name);

/* A directory is local for as long as any of its children is. */
void node_set_local(struct node *node, bool local);

/* A node is local for as long as it is queued. */
void node_set_queued(struct node *node, bool queued);

/* Records that an object has gone from the directory, which may have been all that implied it. One
 * with no marker is then local, until it is forgotten or is no longer among the latest so noted. */
void node_note_emptied(struct node *dir);
void node_forget_emptied(struct node *dir);

/* Takes the node out of the tree, leaving its name unknown. The caller holds a reference. */
void node_detach(struct node *node);

/* False for a missing name, and for a directory that has vanished. */
bool node_exists(const struct node *node);

/* Whether it can still be reached from the root. */
bool node_is_linked(const struct node *node);

/* Whether it is `dir`, or anywhere beneath it. */
bool node_is_under(const struct node *node, const struct node *dir);

/* Whether it is what `name` in `dir` refers to. */
bool node_is_at(const struct node *node, const struct node *dir, const char *name);

/* How much longer what is known of the node may be trusted; 0 if it has expired. */
int64_t node_ttl(const struct node *node);
int64_t ttl_left(int64_t known_at, int64_t ttl);

/* The object name of `name` in the linked `dir`; "" gives the directory's own. */
char *node_path(const struct node *dir, const char *name);

/* The bucket has turned out to differ from the node: the next lookup of it must ask. */
void node_expire(struct node *node);
void node_expire_child(struct node *dir, const char *name);

/* The most bytes in a name that FUSE carries on every kernel. */
#define LONGEST_NAME 1024

/* Ends the name under which a file shows when a directory has its own. */
#define SHADOWED_SUFFIX "\n"

/* Whether the name is that of the hidden directory of parts. */
bool is_scratch(const struct node *dir, const char *name);
