/* Private to fs/: the pages of one fresh listing of a directory, in order. */
#pragma once

#include "fs/node.h"

struct pager;

/* The caller keeps `dir`, which is linked, for as long as the pager. */
struct pager *pager_new(struct node *dir);
TASK_FN void pager_free(struct pager *pager);

/* Gives the next page, whose token is NULL if it is the last, and starts on the one after. After
 * a failure, the next call asks for the same page again. */
TASK_FN int pager_next(struct pager *pager, struct store_page *page);

/* The name of the directory, and when the first request began. */
const char *pager_prefix(const struct pager *pager);
int64_t pager_began(const struct pager *pager);
