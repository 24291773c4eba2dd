/* The one loop that repeats a try, over any transport: it pauses, gives up, warns and counts. */
#pragma once

#include "store/call/service.h"

struct try_outcome {
    int result;          /* of the whole call, if `pause` is RETRY_GIVE_UP */
    int64_t pause;       /* before the next try */
    const char *warning; /* the cause, if it is worth a line in the log */
    bool routine;        /* such as a redirect, which is not counted as a retry */
};

struct tries {
    const struct service *service;
    const char *action; /* these two are for the log */
    const char *name;

    /* Makes one try, and records in `retry` how it failed. */
    TASK_FN struct try_outcome (*make)(void *arg, struct retry *retry);
    void *arg;

    unsigned most; /* 0 for no limit but the service's */
    bool uploads;  /* the deadline for a piece of an upload applies */
};

/* Starts `retry` afresh. Returns the last try's result, -EIO at a limit, or -ECANCELED. */
TASK_FN int tries_run(const struct tries *tries, struct retry *retry);

static inline struct try_outcome try_is_final(int result)
{
    return (struct try_outcome){.result = result, .pause = RETRY_GIVE_UP};
}
