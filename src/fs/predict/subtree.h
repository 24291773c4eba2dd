/* Private to fs/: answers lookups that are spread over a tree with a recursive listing of it. Such
 * a listing answers only for the names that it shows, and never for a directory read. */
#pragma once

#include "fs/node/node.h"

/* For a lookup in `dir` that the cache cannot answer: lists a directory above it if that is due, or
 * waits for a listing of one that is under way. Returns whether it did either. It may yield in any
 * case. The caller has a claim on `dir`. */
TASK_FN bool subtree_try(struct node *dir);

/* Notes a lookup in `dir` that went to the bucket and found its name. */
void subtree_note_found(struct node *dir);

/* Notes a lookup that the cache has answered from a request that began at `known_at`. */
void subtree_note_hit(struct node *dir, int64_t known_at);

/* As store_find_dir. Where that takes a listing, asks for a few names in place of one, and leaves
 * them in `page`, which is all zeros at first and which the caller clears. */
TASK_FN int subtree_probe(struct fs *fs, const char *prefix, struct object **marker,
                          struct store_page *page);

/* Learns the names of a probe that `began` then and that has given `dir`. */
void subtree_learn_probe(struct node *dir, const struct store_page *page, int64_t began);
