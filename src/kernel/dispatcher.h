/* Private to kernel/: reads requests from /dev/fuse and runs each as a task, so that a handler
 * may yield. A request's arguments last until its handler returns, except for those of a
 * WRITE, which last until dispatcher_release_write. A request that has an unknown id is answered
 * ESTALE, and reaches no handler. */
#pragma once

#include <fuse_lowlevel.h>

#include "base/task.h"
#include "kernel/ids.h"

#define DISPATCHER_MAX_WRITE MIB

struct dispatcher;

/* `fuse` must be mounted. `news` is woken when either question below gets a new answer. */
struct dispatcher *dispatcher_new(struct fuse_session *fuse, const struct ids *ids,
                                  struct waitq *news);

/* From now on any signal to a caller, and not only a fatal one, ends its wait with EINTR, if it
 * waits for a request that changes nothing, or for an fsync, which carries on. */
void dispatcher_allow_interrupts(struct dispatcher *dispatcher);

/* Whether the kernel's handshake is over, and whether it has hung up. */
bool dispatcher_is_ready(const struct dispatcher *dispatcher);
bool dispatcher_has_ended(const struct dispatcher *dispatcher);

/* The handler of a WRITE no longer needs its data. Until then, no other request is read. */
void dispatcher_release_write(struct dispatcher *dispatcher);

/* Whether the request being handled must clear the file's setuid and setgid bits, which libfuse
 * does not pass on. Ask before the first yield. */
bool dispatcher_request_clears_set_id(const struct dispatcher *dispatcher);

/* Makes the kernel ask for the node's attributes again. Its cached pages stay. */
void dispatcher_expire_attributes(struct dispatcher *dispatcher, fuse_ino_t ino);

/* Stops reading, cancels the requests that change nothing, and waits for the rest. If the caller
 * is cancelled, so are they. */
TASK_FN void dispatcher_free(struct dispatcher *dispatcher);
