/* Private to kernel/: decides which calls may run, since each that waits as a task costs a stack.
 * Does no I/O.
 *
 * Each kind of call has a lane of its own, so a crowd of one kind delays no other. A lane keeps
 * some places for files that have no call in it, so a crowd on one file delays no other file. */
#pragma once

#include <glib.h>
#include <linux/fuse.h>
#include <stdbool.h>

enum lane_kind {
    LANE_LOOKUP,
    LANE_LIST,
    LANE_OPEN,
    LANE_READ,
    LANE_WRITE,
    LANE_COMMIT,
    LANE_CHANGE,
    LANE_NONE /* it never waits, or others may be waiting for it */
};

/* One call's claim to a place. */
struct ticket {
    enum lane_kind lane;
    bool keeps_order; /* it overtakes no call of its lane */
    uint64_t file;
    GList link; /* its data is the caller's */
};

struct ticket ticket_for(const struct fuse_in_header *request);

struct lanes;

/* Once a lane has `crowd` of its `places` taken, a file gets one only if it has none. */
struct lanes *lanes_new(unsigned places, unsigned crowd);
void lanes_free(struct lanes *lanes);

/* Takes a place, unless there is none or a waiting ticket may be due it. */
bool lanes_try_enter(struct lanes *lanes, const struct ticket *ticket);
void lanes_leave(struct lanes *lanes, const struct ticket *ticket);

void lanes_enqueue(struct lanes *lanes, struct ticket *ticket);
void lanes_withdraw(struct lanes *lanes, struct ticket *ticket);

/* Gives a place to a waiting ticket, or returns NULL. */
struct ticket *lanes_admit(struct lanes *lanes);
/* False if that would surely return NULL. */
bool lanes_may_admit(const struct lanes *lanes);
