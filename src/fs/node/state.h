/* Private to fs/: what one filesystem remembers. */
#pragma once

#include "base/sync.h"
#include "fs/node/public.h"
#include "fs/node/touched.h"
#include "fs/node/unreported_errors.h"

#define MOST_REOPENINGS 32

/* An open that was answered ESTALE, which the kernel repeats once after a new lookup. */
struct reopening {
    pid_t thread;
    unsigned name_hash;
    int64_t since; /* 0 once it has been repeated */
};

struct fs {
    struct fs_config config;
    struct store *store;
    struct dynamic_root *dynamic_root; /* in place of a store, at the root of a dynamic mount */
    struct staging *staging;
    struct backlog *backlog; /* NULL without --write-back */
    struct locks *locks;     /* NULL until a lock is asked for with --shared-locks */
    int64_t doubts_before;   /* what was learnt earlier has expired, whatever its TTL */
    int64_t fenced_from;     /* by boot_clock; 0 while no lock is held */
    struct timespec mounted_at;
    uid_t own_uid;
    gid_t own_gid;

    struct node *root;
    GQueue held;
    GQueue cached; /* least recently used first */
    size_t held_bytes;
    size_t cached_bytes;
    GQueue emptied; /* directories; the one emptied longest ago first */
    GQueue kept;    /* nodes, with a reference each; oldest first */
    bool forgot_kept;
    bool evicting;

    GQueue claims;     /* oldest first */
    struct waitq news; /* woken when a claim ends, or a node stops `asking` */
    struct unreported_errors unreported;
    struct catalogs *catalogs; /* NULL until one is looked for */
    struct touched touched;
    bool is_cut_off; /* see catalog/outage.h */
    bool was_denied; /* the last call that could have been answered with what is stale */
    struct task_group chores;
    bool collecting;
    bool renames_change_versions; /* as seen after a folder was renamed */

    struct next_files *next_files; /* NULL until a file is read */
    struct file_sets *file_sets;   /* likewise */
    unsigned lookup_pages;         /* being listed in place of lookups */

    struct reopening reopenings[MOST_REOPENINGS]; /* a ring */
    unsigned reopenings_seen;

    GHashTable *hiding_dirs; /* the paths that dir/unshowable.h has logged; may be NULL */

    GQueue file_handles;
    GQueue dir_handles;
    GQueue resting_cursors; /* least recently read first */
    size_t paged_entries;   /* that listings in progress may be holding */
    size_t trail_bytes;     /* of the names that open directories have been given */
    GQueue walks;
    size_t walk_stops; /* directories that they have found and not visited */
};

/* A mount that has shown it may write starts collecting what crashed ones left. Does not yield. */
void fs_note_upload(struct fs *fs);

/* -EIO while a program holds a lock that may have passed to another mount. Nothing may be changed
 * then, since there is no telling what the lock guards. -EROFS in a view of the past. */
int fs_check_fence(const struct fs *fs);

/* Whether a directory shows even with no marker. */
bool fs_shows_unmarked_dirs(const struct fs *fs);
