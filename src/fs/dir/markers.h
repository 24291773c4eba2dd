/* Private to fs/: the markers that a listing of names goes without. Where a bucket has folders, a
 * page with their markers takes time for each folder. Names need no markers, so they are listed
 * only once a folder is looked up, for all the folders of its page together. */
#pragma once

#include "fs/node/node.h"

/* Whether a listing of the names in `dir` does better without. */
bool markers_may_be_slow(const struct node *dir);
void markers_note_page(struct node *dir, const struct store_page *page, bool is_first);

/* For a `child` that node_lacks_marker. A failure is left for the lookup's own requests to meet. */
TASK_FN void markers_fetch(struct node *dir, const struct node *child);
