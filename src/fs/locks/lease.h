/* Private to fs/locks/: this mount's part in the ledger of one name. A task keeps the ledger in
 * step with what programs here hold and wait for, and ends when they have left it alone. */
#pragma once

#include "fs/locks/ledger.h"
#include "fs/locks/presence.h"
#include "fs/node/node.h"
#include "fs/write_back/refusal.h"

/* What one filesystem has of shared locks. */
struct locks {
    struct fs *fs;
    struct presence presence;
    GHashTable *leases; /* by the name of the file */
    struct task_group keepers;
    unsigned keeping; /* leases whose tasks have yet to be done with the presence */
    unsigned holding; /* leases in which a program holds a lock */
    unsigned writing; /* ledgers */
    bool closing;
};

struct lock_lease {
    struct locks *locks;
    char *path;
    unsigned users;    /* open files that are bound to it, and calls in progress */
    GArray *held;      /* by programs on this mount */
    GQueue wanted;     /* struct lock *: what they are waiting for */
    unsigned entering; /* those among them that the turn must wait for */
    GHashTable *owed;  /* the set of nodes whose changes must be sent before others may lock */
    struct waitq news; /* for those who wait */

    struct ledger ledger;
    int64_t read_at;   /* when the request that gave it began */
    int64_t judged_at; /* the same, once the mounts in the way have been checked for life */
    int error;         /* of the task's last round */
    bool has_turn;
    uint64_t releases; /* how often a lock was weakened */
    uint64_t told;     /* the same, as far as other mounts can know */

    /* The task's own. */
    struct task *keeper; /* NULL unless it runs */
    struct waitq work;
    bool has_work;
    char *name;
    struct object *note;
    bool passing; /* the turn, which the ledger may still give to this mount */
    int64_t turn_began;
    int64_t asked_at; /* when another mount was first seen to want the turn; 0 if none does */
    int64_t used_at;
    int64_t written_at;
    struct refusal refusal; /* of what is owed */
};

/* Makes them at the first call. */
struct locks *locks_of(struct fs *fs);

/* Gives a use of the lease on the object name `path`. */
struct lock_lease *lease_use(struct locks *locks, const char *path);
void lease_unuse(struct lock_lease *lease);

/* Has the task look at the ledger, and at `wanted`, at once. */
void lease_stir(struct lock_lease *lease);

/* A lock that stands in the way of `lock`, or NULL: one held here, or one in the ledger. */
const struct lock *lease_conflict_here(const struct lock_lease *lease, const struct lock *lock);
const struct lock *lease_conflict_elsewhere(const struct lock_lease *lease,
                                            const struct lock *lock);

/* Grants `lock`, or takes it away if its mode says so. */
void lease_apply(struct lock_lease *lease, const struct lock *lock);

/* Sets the fence of the fs by what is held and by the presence, and tells of a loss. */
void locks_review(void *arg);

/* Gives up the presence, in the background, if nothing needs it. */
void locks_leave_if_idle(struct locks *locks);
