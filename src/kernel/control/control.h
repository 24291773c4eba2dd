/* The daemon's end of the control channel: who may ask, finding the handler of a request, and
 * giving out its reply piece by piece. */
#pragma once

#include "fs/fs.h"
#include "kernel/control/control_protocol.h"

struct control_call {
    struct caller caller;
    const char *arguments; /* as the caller sent them: they need not end in NUL, or make sense */
    size_t length;
    GString *reply;
};

/* Appends to the reply, or sets an error of base/error.h for the command to show. */
typedef TASK_FN bool control_handler_fn(void *arg, const struct control_call *call, GError **error);

struct control_handler {
    const char *name;
    uint32_t version;
    control_handler_fn *answer;
};

struct control;

/* `handlers` ends with one that has no name. Each is passed `arg`. */
struct control *control_new(const struct control_handler *handlers, void *arg);
void control_free(struct control *control);

struct control_asker {
    struct caller caller;
    struct node *dir;
    bool is_at_root;
    uint64_t handle;
};

/* Answers an ioctl on a directory. `message` holds what was sent, and then what to send back.
 * Returns the size of that, or a negative errno. */
TASK_FN int control_answer(struct control *control, const struct control_asker *asker,
                           unsigned command, struct control_message *message);

/* Drops what is unread of a reply on `handle`, and ends its job. */
void control_hang_up(struct control *control, uint64_t handle);

void control_end_jobs(struct control *control);
