/* Private to fs/: looking into a page of a listing, and cutting it down. No I/O. */
#pragma once

#include "store/store.h"

size_t page_length(const struct store_page *page);

/* The bytes of memory that its objects take. */
size_t page_footprint(const struct store_page *page);

/* Its last name, after which every later page starts; `otherwise` if it is empty. */
const char *page_last_name(const struct store_page *page, const char *otherwise);

/* The names of its objects and directories, sorted. They are lent. */
GPtrArray *page_names(const struct store_page *page);

/* Keeps the names from `start` and before `end`; either may be NULL. Other holders of the page's
 * arrays see no change. */
void page_clip(struct store_page *page, const char *start, const char *end);
