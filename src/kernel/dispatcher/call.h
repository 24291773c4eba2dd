/* Private to kernel/: one request of the kernel's, from its arrival to its answer. */
#pragma once

#include <sys/uio.h>

#include "base/task.h"
#include "kernel/dispatcher/lanes.h"

enum call_state {
    CALL_WAITING,  /* for a place, with no task */
    CALL_STORING,  /* a WRITE that is putting its data away, and needs no place for that */
    CALL_ON_TRIAL, /* it runs with no place, cancelled, in case it need not wait for anything */
    CALL_PLACED,
    CALL_PARKED, /* with no task, until the dispatcher goes on */
};

struct call {
    struct dispatcher *dispatcher;
    enum call_state state;
    struct ticket ticket;
    struct task *task; /* NULL while it waits for a place */
    GList link;
    struct fuse_in_header *slot; /* see in_flight.h; NULL without a supervisor */
    int64_t began;
    char *description; /* for the debug log, until it is answered; otherwise NULL */
    /* The whole of a WRITE, in a buffer of the dispatcher's; NULL once its data is stored. */
    void *write;
    size_t mapped; /* how much of that buffer is the call's own, if the dispatcher has left it */
    bool waited;   /* it was here at the last patrol */
    bool abandoned;
    bool cancelled;
    bool recalled;     /* cancelled by a pause: as on trial, but it keeps its place until it ends */
    bool failed_trial; /* its reply was held back, and it must run again */
    size_t length;
    struct fuse_in_header request[]; /* a copy, without the data of a WRITE */
};

struct call *call_new(struct dispatcher *dispatcher, struct fuse_in_header *request);
/* Counts it in the metrics. */
void call_free(struct call *call);

/* Whether it changes nothing, and so may be cancelled and repeated. */
bool call_is_harmless(const struct call *call);
/* Whether a successor may run it again, not knowing how far it got. */
bool request_survives_a_crash(const struct fuse_in_header *request);
/* Whether it is harmless, and a cache often has the answer. */
bool call_is_worth_a_trial(const struct call *call);
/* Whether it must clear the file's setuid and setgid bits. */
bool call_clears_set_id(const struct call *call);

void call_log_reply(struct call *call, const struct iovec *reply, int count);

/* Answers on `fd`, behind libfuse's back. False if the kernel no longer waits for an answer. */
bool call_answer_error(struct call *call, int fd, int error);
