/* Private to the files of the dispatcher. */
#pragma once

#include "kernel/dispatcher/call.h"
#include "kernel/dispatcher/couriers.h"
#include "kernel/dispatcher/dispatcher.h"

struct dispatcher {
    struct fuse_session *fuse;
    const struct ids *ids;
    struct waitq *news;
    uv_poll_t poll;
    uv_timer_t patrol;
    uv_idle_t admitter;
    void *buffer;
    struct call *borrower; /* the WRITE whose data is in `buffer` */
    GQueue calls;          /* the latest to arrive or to start is last */
    struct couriers *couriers;
    struct lanes *lanes;
    unsigned trials;
    /* Bytes of calls. Further requests wait in the kernel, where their callers can be killed. */
    size_t held;
    size_t held_max;
    struct waitq call_ended;
    struct in_flight *in_flight; /* NULL without a supervisor */
    GBytes *handshake;
    GQueue parked; /* the tickets of calls, in the order in which they are to go on */

    bool paused;
    bool reading;
    bool interruptible;
    bool ready;
    bool ended;
};

/* Call it after `held`, `paused` or the lanes have changed. */
void dispatcher_carry_on(struct dispatcher *dispatcher);

/* Takes a copy of a request into `calls`. */
struct call *dispatcher_add_call(struct dispatcher *dispatcher, struct fuse_in_header *request,
                                 struct fuse_in_header *slot);
void dispatcher_park(struct call *call);

/* NULL if it has ended. */
struct call *dispatcher_find_call(const struct dispatcher *dispatcher, uint64_t unique);
/* The one that the running task handles. */
struct call *dispatcher_own_call(const struct dispatcher *dispatcher);
/* False if the kernel no longer waits for an answer. */
bool dispatcher_fail_call(struct call *call, int error);
/* One that has yet to start is freed. */
void dispatcher_cancel_call(struct call *call);

/* Looks at the callers of slow calls, for as long as there are calls. */
void patrol_begin(struct dispatcher *dispatcher);
void patrol_interrupt(struct dispatcher *dispatcher, const struct fuse_interrupt_in *request);

/* Has libfuse send its replies through the dispatcher. */
void replies_attach(struct dispatcher *dispatcher);
bool dispatcher_is_notifying(void);
