/* Divides read-ahead's memory among the files being read, and chooses whose to evict. */
#pragma once

#include "read/buffers.h"
#include "read/policy.h"
#include "read/prefetcher.h"

/* One file's entry in the accounts. */
struct account {
    struct buffers *buffers;
    int64_t last_read;
    unsigned shares; /* 0 while idle */
    GQueue *queue;
    GList link;
};

/* Gives `account` buffers for `object`, and takes them away. They are empty, unless the file had a
 * head start: then the result is true. */
bool read_ahead_open(struct read_ahead *shared, struct account *account, struct store *store,
                     const struct object *object);
void read_ahead_close(struct read_ahead *shared, struct account *account);

/* Notes that the file is being read and wants so many `shares`. Returns the size of one. */
struct share read_ahead_share(struct read_ahead *shared, struct account *account, unsigned shares,
                              int64_t now);
