/* Private to fs/: answers many cold lookups in one directory with a page of its listing. */
#pragma once

#include "fs/node/node.h"

/* The most that the `lookup_pages` of an fs may be. */
#define LOOKUP_PAGES_AT_ONCE 4

/* Whether listings may stand in for lookups on this mount, and the entries on a page of one. */
TASK_FN bool lookup_pages_can_help(const struct fs *fs);
unsigned lookup_page_size(const struct fs *fs);

/* Notes a lookup that the cache cannot answer. Once they are many, lists one page into the cache,
 * or waits for the page that is on its way. Even if it does neither it may yield, so the caller
 * must look in the cache again. The caller has a claim on `dir`. */
TASK_FN void lookup_page_try(struct node *dir, const char *name);

/* Notes a lookup that the cache has answered from a request that began at `known_at`. */
void lookup_page_note_hit(struct node *dir, int64_t known_at);

/* Notes what the bucket said to a lookup that asked for its own name. */
void lookup_page_note_answer(struct node *dir, bool found);

/* When the latest page was asked for, if it would have shown `name` and may be trusted to rule it
 * out; otherwise NEVER_KNOWN. */
int64_t lookup_page_covered_at(const struct node *dir, const char *name);
