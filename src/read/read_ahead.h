/* Divides read-ahead's memory among the files being read, and chooses whose to evict. */
#pragma once

#include "read/buffers.h"
#include "read/policy.h"
#include "read/prefetcher.h"
#include "read/skim.h"

/* One file's entry in the accounts. */
struct account {
    struct buffers *buffers;
    int64_t last_read;
    unsigned shares; /* 0 while idle */
    GQueue *queue;
    GList link;
    struct policy *policy; /* NULL until read_ahead_policy, and again if it goes unused for long */
    struct coverage *coverage; /* NULL until it is needed; goes with the policy */
    GList policy_link;
};

/* Gives `account` buffers for `object`, and takes them away. They are empty, unless the file had a
 * head start: then the result is true. */
bool read_ahead_open(struct read_ahead *shared, struct account *account, struct store *store,
                     const struct object *object);
void read_ahead_close(struct read_ahead *shared, struct account *account);

/* The file's policy, valid until the next yield. A policy is large, so only the files that were
 * read last keep theirs; the others get a new one, made from the last two arguments. */
struct policy *read_ahead_policy(struct read_ahead *shared, struct account *account,
                                 uint64_t file_size, const struct policy_actions *actions);

/* Notes that the file is being read and wants so many `shares`. Returns the size of one. */
struct share read_ahead_share(struct read_ahead *shared, struct account *account, unsigned shares,
                              int64_t now);

struct tables *read_ahead_tables(const struct read_ahead *shared);

/* NULL if nothing can be fetched whole. */
struct stash *read_ahead_stash(const struct read_ahead *shared);

/* What the readers of earlier files did. */
struct habits {
    struct skim skim;
    unsigned caution; /* for coverage.h */
};

struct habits *read_ahead_habits(struct read_ahead *shared);
