/* Private to fs/: the pages of one fresh listing of a directory, in order. A long listing is cut
 * into ranges of names, which are fetched side by side ahead of the reader. */
#pragma once

#include "fs/node/node.h"

struct pager;

/* Sends nothing. The caller keeps `dir`, which is linked, for as long as the pager. */
struct pager *pager_new(struct node *dir);
TASK_FN void pager_free(struct pager *pager);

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

/* For how many more full pages that nobody has asked for there is memory. */
size_t pager_spare_pages(const struct fs *fs);
