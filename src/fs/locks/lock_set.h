/* Locks, and sets of them. No I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define LOCK_TO_THE_END UINT64_MAX

/* Locks of different kinds never meet. */
enum lock_kind {
    LOCK_OF_FILE,  /* flock */
    LOCK_OF_RANGE, /* fcntl */
    LOCK_OF_NAME,  /* O_EXCL, until the file is in the bucket */
    LOCK_KINDS
};

enum lock_mode {
    UNLOCKED,
    LOCKED_SHARED,
    LOCKED_EXCLUSIVE
};

struct handle;

struct lock {
    enum lock_kind kind;
    enum lock_mode mode;
    uint64_t start, end;
    uint64_t owner; /* the kernel's id for it; in a ledger, a mount's */

    /* These are zeros in a ledger. */
    uint64_t file;
    struct handle *handle;
    pid_t pid;
};

/* Whatever their files. */
bool locks_conflict(const struct lock *a, const struct lock *b);

/* A set is an array of struct lock, in which those of one owner on one file do not overlap. */
GArray *lock_set_new(void);

static inline struct lock *lock_at(const GArray *set, unsigned index)
{
    return &g_array_index(set, struct lock, index);
}

/* Gives the owner's range the mode of `lock`, splitting and joining as fcntl does. Returns whether
 * that weakened any of it. */
bool lock_set_apply(GArray *set, const struct lock *lock);

/* Whether one lock of the set, whoever owns it, keeps out all that `lock` would. */
bool lock_set_covers(const GArray *set, const struct lock *lock);

/* The set as the locks of one `owner`. Past `most` of them, each kind becomes one lock, which then
 * keeps out more. */
GArray *lock_set_summarise(const GArray *set, uint64_t owner, unsigned most);

/* Compares kinds, modes, ranges and owners, in order. */
bool lock_sets_equal(const GArray *a, const GArray *b);
