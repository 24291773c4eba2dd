/* Private to fs/locks/: which mounts are alive. A mount that takes part in any ledger renews one
 * note of its own. Whoever sees that note unchanged for the lease that it states deletes it, and a
 * mount with no note has no locks. Nobody compares clocks. */
#pragma once

#include "base/pack.h"
#include "base/sync.h"
#include "store/note.h"

struct presence {
    struct store *store;
    int64_t lease;
    void (*on_news)(void *arg); /* `trusted_until` or `lost` has changed */
    void *arg;

    uint64_t id;           /* 0 while it is absent */
    int64_t trusted_until; /* by boot_clock: before this, nobody can have given it up for dead */
    bool lost;             /* that time has passed; it stays so until it leaves */

    bool renewing;
    char *name;
    struct object *note;
    struct task_mutex changing;
    struct task_group renewal;
    struct task_group watch;
    GHashTable *suspects;
};

/* Takes a new id unless it has one. */
TASK_FN int presence_enter(struct presence *presence);

/* The caller takes part in no ledger any more, or means to be taken out of them all. */
TASK_FN void presence_leave(struct presence *presence);

bool presence_is_lost(struct presence *presence);

/* Whether another mount is known to be dead. Only repeated asking can show that. */
TASK_FN bool presence_is_dead(struct presence *presence, uint64_t mount);

/* Reading carries on where the last process left off. No note may be being changed. */
void presence_pack(struct presence *presence, struct pack *pack);
