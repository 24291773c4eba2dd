/* Private to the files of the dispatcher. */
#pragma once

#include "kernel/call.h"
#include "kernel/couriers.h"
#include "kernel/dispatcher.h"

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

bool dispatcher_is_notifying(void);
