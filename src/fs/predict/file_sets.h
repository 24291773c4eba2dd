/* Private to fs/: fetches a directory or a tree of small files that is being read in any order.
 *
 * It goes by the names that are known, and lists nothing. Nothing here yields. */
#pragma once

#include "fs/node/node.h"
#include "read/guess.h"

/* Notes that the start of an open file is about to be read. A read `in_order` is explained by
 * next_files.h, so it is no sign that the whole set is wanted. */
void file_sets_note_read(struct node *node, bool in_order);

/* Notes that a file is about to be opened, while it is still `looked_up`. */
void file_sets_note_open(struct node *node);

/* The file is being fetched anyway: it is not guessed, and its read says nothing about its set. */
void file_sets_exempt(struct node *node);

/* Where guesses go. */
struct set_outlet {
    uint64_t (*room)(struct fs *fs);
    enum guess_result (*fetch)(struct node *node);
};

/* file_sets_note_read, with no clock and no I/O of its own. */
void file_sets_observe(struct node *node, bool in_order, int64_t now,
                       const struct set_outlet *outlet);

/* Takes NULL. */
void file_sets_free(struct file_sets *sets);
