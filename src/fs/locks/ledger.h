/* Private to fs/locks/: what the note on one name says. No I/O. docs/sharing.md has the format.
 *
 * The first mount in the queue has the turn: it alone may grant locks, and those that it holds are
 * not listed. Every other mount lists all that it holds. */
#pragma once

#include "fs/locks/lock_set.h"

struct ledger {
    GArray *queue; /* uint64_t: the ids of mounts, none of which is 0 */
    GArray *locks;
};

struct ledger ledger_new(void);
void ledger_clear(struct ledger *ledger);

/* Takes the place of what `ledger` held. False, and it is unchanged, if this release cannot read
 * it.
 */
bool ledger_parse(struct ledger *ledger, const char *text);
char *ledger_format(const struct ledger *ledger);
bool ledger_is_empty(const struct ledger *ledger);

/* 0 if no mount has the turn. */
uint64_t ledger_turn(const struct ledger *ledger);

/* Each returns whether that changed anything. */
bool ledger_join_queue(struct ledger *ledger, uint64_t mount);
bool ledger_leave_queue(struct ledger *ledger, uint64_t mount);
bool ledger_set_locks(struct ledger *ledger, uint64_t mount, const GArray *locks);

/* A new set: those of `mount`, or those of all the others. */
GArray *ledger_locks(const struct ledger *ledger, uint64_t mount, bool of_others);

/* A lock of another mount that stands in the way of `lock`, or NULL. */
const struct lock *ledger_conflict(const struct ledger *ledger, uint64_t mount,
                                   const struct lock *lock);
