/* Private to fs/: guesses which of a directory's files will be read next. No I/O.
 *
 * It looks for a run: neighbours in some order of the names, or every so many of them, that were
 * read closer together in time than a shuffle would explain. Several runs may be interleaved. */
#pragma once

#include <stdbool.h>

#define GUESS_MAX_FILES 64

struct read_order;

struct guess {
    bool follows; /* the file comes straight after the one that was read before it */
    unsigned count;
    unsigned files[GUESS_MAX_FILES]; /* the soonest first */
};

/* `names` are in order of inode number, and a file is known by its index there. That
 * order counts only if `listed`: lookups number files as they are read, even in a shuffle. */
struct read_order *read_order_new(const char *const *names, unsigned count, bool listed);
void read_order_free(struct read_order *order);

/* Notes that `file` is being read. If `trusted`, two files in a row are enough for a guess. */
struct guess read_order_observe(struct read_order *order, unsigned file, bool trusted);
