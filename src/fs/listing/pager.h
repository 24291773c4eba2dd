/* Private to fs/: the pages of one fresh listing of a directory, in order. A long listing is cut
 * into ranges of names, which are fetched side by side ahead of the reader. */
#pragma once

#include "fs/node/node.h"

struct pager;

/* Lists the names from `from` on; "" gives them all. Sends nothing. The caller keeps `dir`, which
 * is linked, for as long as the pager. */
struct pager *pager_new(struct node *dir, const char *from);
TASK_FN void pager_free(struct pager *pager);

/* For a new pager: its pages will have `bare_dirs`. */
void pager_skip_markers(struct pager *pager);

/* Gives the next page, whose token is NULL if it is the last, and starts on those after. After
 * a failure, the next call asks for the same page again. */
TASK_FN int pager_next(struct pager *pager, struct store_page *page);

/* Waits for the page that pager_next would give, and lends it. */
TASK_FN int pager_peek(struct pager *pager, const struct store_page **page);

/* The name of the directory, and when the first request began. */
const char *pager_prefix(const struct pager *pager);
int64_t pager_began(const struct pager *pager);

/* When the request began for the page last given or lent. */
int64_t pager_page_began(const struct pager *pager);

/* No page after the one last given has a name before this one, which is relative to the directory.
 * Only while there is such a page. */
const char *pager_rest_begins_at(const struct pager *pager);

/* The memory of the pages that it has or awaits, the one last given included. */
size_t pager_bytes(const struct pager *pager);

/* Whether the pagers of a mount hold more than their share between them. */
bool pagers_overdrawn(const struct fs *fs);

/* For how many more full pages that nobody has asked for there is memory. */
size_t pager_spare_pages(const struct fs *fs);
