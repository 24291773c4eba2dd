/* Private to fs/predict/: which known files belong to a set, and what has become of each. */
#pragma once

#include "fs/node/node.h"
#include "fs/predict/set_policy.h"

enum member_state {
    MEMBER_UNREAD,
    MEMBER_EXEMPT, /* unread, and not to be guessed */
    MEMBER_GUESSED,
    MEMBER_READ,
    MEMBER_READ_EXEMPT, /* in a way that says nothing about its set */
    MEMBER_READ_AGAIN,
    MEMBER_STATES
};

/* The small files of `kind` under a directory, as they stand in `round`. */
struct set_filter {
    unsigned kind;
    unsigned round;
};

/* Whether it is a small file whose bytes are in the bucket. */
bool member_is_eligible(const struct node *node);

enum member_state member_state(const struct node *node, unsigned round);
void member_mark(struct node *node, unsigned round, enum member_state state);

/* Whether it belongs to the set, and nobody has it open or has fetched it. */
bool member_is_wanted(const struct node *node, struct set_filter filter);

/* Counts up to `limit` files, in bounded time, and adds the wanted ones to `wanted`, which holds no
 * references. */
struct set_census members_count(const struct node *top, struct set_filter filter, uint64_t limit,
                                GPtrArray *wanted);

/* Whatever is known at a path from the root, without a reference; or NULL. */
struct node *member_at(const struct fs *fs, const char *path);
