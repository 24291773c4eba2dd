/* Private to fs/: an open directory. */
#pragma once

#include "base/sync.h"
#include "fs/dir/cursor.h"
#include "fs/dir/dir.h"
#include "fs/dir/handover.h"

struct dir_handle {
    uint64_t serial;
    struct node *dir;
    GList link;
    struct task_mutex reading;
    pid_t thread;
    struct list_caching caching;

    struct cursor *cursor; /* NULL until the first read */
    /* What was ahead of the bucket at that read. It is shown first, and left out of the pages. */
    GPtrArray *local_names;
    GHashTable *local_nodes; /* by those names; held, so that the cache cannot forget them */
    struct handover handover;
    bool may_repeat; /* its next read may be one that a daemon answered just before it died */
    uint64_t
        packed_end; /* of the cursor's window, when it was last packed; 0 if that is no guide */
};
