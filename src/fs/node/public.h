/* What the rooms of fs/ and its callers have in common. */
#pragma once

#include <sys/stat.h>

#include "base/task.h"
#include "write/draft.h"

/* The kernel's copy of a file's content. */
struct page_cache {
    /* Has it send us what was stored through mappings, and forget the pages and the attributes.
     * That waits for the file's reads and writes, so the caller must have no claim. NULL until
     * mounted. */
    TASK_FN void (*drop)(void *arg, uint64_t serial);
    /* Has it forget what a name in a directory stands for. That waits for the calls there. */
    TASK_FN void (*drop_name)(void *arg, uint64_t dir, const char *name);
    void *arg;
};

struct node;

/* Whoever keeps a record of nodes; see estate/estate.h. */
struct node_watcher {
    /* Called once, at the first change since the node was last packed. Must change nothing. */
    void (*on_change)(void *arg, struct node *node);
    void *arg;
};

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
    bool rmdir_unshowable; /* fs_rmdir deletes objects that no path can reach */
    bool bypasses_pages;   /* the kernel caches no content */
    bool refuses_links;
    bool shared_locks; /* see locks/locks.h */
    int64_t lease;     /* for how long those outlast a mount that has fallen silent */
    const struct page_cache *page_cache;
    const struct node_watcher *watcher;
    bool verify_opens; /* fs_open asks the bucket */
    bool read_only;
    bool serves_stale; /* see catalog/outage.h */
    const char *view;  /* the instant that the store shows, or empty; lasts */
    unsigned connections;
};

struct fs;

struct node *node_ref(struct node *node);
void node_unref(struct node *node);
DEFINE_AUTO(node, node_unref)

/* Who is asking. `thread` is 0 for a caller in another pid namespace. */
struct caller {
    uid_t uid;
    gid_t gid;
    pid_t thread;
};

struct fs_entry {
    struct node *node; /* NULL if the name is missing */
    struct stat attributes;
    int64_t ttl; /* how much longer this may be trusted */
};
