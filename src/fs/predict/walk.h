/* Private to fs/: lists directories ahead of a thread that descends a tree.
 *
 * A walk begins when a thread lists a directory. It goes on while that thread lists directories
 * which the walk has found and not yet visited, and ends at any other listing, or after a pause.
 * What was listed ahead is used once, by that walk alone. */
#pragma once

#include "fs/listing/pager.h"

struct walk_visit {
    uint64_t walk;       /* 0 if the caller cannot be followed */
    struct pager *ahead; /* the caller's to free; NULL unless the directory was listed ahead */
    bool descends;       /* the same walk found the directory, and so looks at what it finds */
};

/* Notes that `thread` begins to list `dir`. The caller must hold no claim. */
TASK_FN struct walk_visit walk_visit(struct node *dir, pid_t thread);

/* Whether a listing made ahead still shows all that this mount knows of `dir`. */
bool walk_listing_holds(const struct node *dir, const struct pager *ahead);

/* Tells a walk, if it has not ended, of the directories on a page of `dir`. */
void walk_offer(uint64_t id, struct node *dir, const struct store_page *page, int64_t began);
