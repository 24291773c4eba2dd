/* A command's end of the control channel. Private to cli/commands/. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "kernel/control/control_protocol.h"
#include "kernel/mount_point.h"

struct control_request {
    const char *name;
    uint32_t version;
    const void *arguments;
    size_t length; /* at most CONTROL_DATA_SIZE */
};

/* The mount whose mount point is `dir`, or NULL. Asks it nothing. */
struct mounted *control_find_mount(const char *dir);

/* The whole reply, or NULL with a reason that reads on from "cannot do this to DIR: ". Nothing
 * stays open afterwards, or the mount would be too busy to unmount. */
GString *control_ask(const struct mounted *target, const struct control_request *request,
                     GError **error);

/* For a series of requests on one descriptor, which is a mount's directory. Returns 0 or a negative
 * errno; `reply` then has the reply, or the reason. */
int control_converse(int dir, const struct control_request *request, GString *reply);

/* The mount that holds `path`, which need not exist, or NULL. `*relative` is the path within it. */
struct mounted *control_find_holder(const char *path, char **relative);

/* Opens its directory. Root takes on the owner's ids for good, if the mount admits no others. */
int control_open(const struct mounted *target);

/* Whether `gcsfuse COMMAND DIR`, whose request failed so, means to mount the bucket COMMAND. */
bool control_failure_means_mount(const struct mounted *target, const char *command,
                                 const GError *failure);
