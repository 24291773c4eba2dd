/* The room for passing a mount from one process to the next: by a reload (reload.h), which is an
 * exec in place, or by a supervisor (supervisor.h) after a crash. The next process gets the same
 * command line, and learns from its environment which descriptors it has been left. */
#pragma once

#include "kernel/session.h"

/* Each descriptor is -1 if there is none. A supervisor of an earlier release may pass them on, so
 * their number and order never change. */
struct succession {
    char **argv;
    struct session_descriptors session;
    int program;     /* that last served the mount */
    int deed;        /* see deed.h */
    int supervisor;  /* a socket */
    char *mishap;    /* how the last daemon died, or why a new program could not take over */
    char *reload_id; /* of the request that is waiting to hear how that went */
};

/* What a supervisor holds comes first. */
#define SUPERVISED_DESCRIPTORS 6
#define SUCCESSION_DESCRIPTORS 8
int *succession_descriptor(struct succession *succession, unsigned index);

/* Takes what the environment has to say, if anything. */
void succession_init(struct succession *succession, char **argv);
void succession_clear(struct succession *succession);

/* Whether this process is to take over a mount; and whether that is by a reload. */
bool succession_is_due(const struct succession *succession);
bool succession_is_reload(const struct succession *succession);

/* Becomes the program at `path`, or the one that last served the mount if that is NULL. It also
 * inherits `more` (int), which may be NULL. Returns only a negative errno. */
int succession_exec(struct succession *succession, const char *path, const GArray *more);
