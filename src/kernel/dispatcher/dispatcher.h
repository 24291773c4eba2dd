/* Private to kernel/: reads requests from /dev/fuse and runs each as a task, so that a handler
 * may yield. A request's arguments last until its handler returns, except for those of a
 * WRITE, which last until dispatcher_release_write. A request that has an unknown id is answered
 * ESTALE, and reaches no handler.
 *
 * Only so many calls run at once (lanes.h); the rest wait without a task. A lookup or a read that
 * finds no place is first run on trial, in a cancelled task. If it notices that, its reply fails,
 * and its handler is run again when there is a place. */
#pragma once

#include <fuse_lowlevel.h>

#include "base/budget.h"
#include "base/pool.h"
#include "base/task.h"
#include "kernel/dispatcher/in_flight.h"
#include "kernel/ids/ids.h"

#define DISPATCHER_MAX_WRITE MIB
#define DISPATCHER_BUFFER_SIZE (DISPATCHER_MAX_WRITE + 4 * KIB)

struct dispatcher;

/* `fuse` must be mounted, and its user data must begin with a pointer to the result. `news` is
 * woken when either question below gets a new answer. `in_flight` may be NULL. */
struct dispatcher *dispatcher_new(struct fuse_session *fuse, const struct ids *ids,
                                  const struct budget *budget, struct pool *pool,
                                  struct in_flight *in_flight, struct waitq *news);

/* From now on any signal to a caller, and not only a fatal one, ends its wait with EINTR, if it
 * waits for a request that changes nothing, or for an fsync, which carries on. A wait for a
 * lock always ends so. */
void dispatcher_allow_interrupts(struct dispatcher *dispatcher);

/* Whether the kernel's handshake is over, and whether it has hung up. */
bool dispatcher_is_ready(const struct dispatcher *dispatcher);
bool dispatcher_has_ended(const struct dispatcher *dispatcher);

/* The handler of a WRITE no longer needs its data. */
void dispatcher_release_write(struct dispatcher *dispatcher);

/* All that the handler of a WRITE has left to do is hold its caller back. That needs a place, so
 * it may be on trial from here on. When it is run again, it has no data, and the answer to the
 * second function is true. */
void dispatcher_begin_throttling(struct dispatcher *dispatcher);
bool dispatcher_write_is_stored(const struct dispatcher *dispatcher);

/* Whether the request being handled must clear the file's setuid and setgid bits, which libfuse
 * does not pass on. */
bool dispatcher_request_clears_set_id(const struct dispatcher *dispatcher);

/* Makes the kernel ask for the node's attributes again. Its cached pages stay. */
void dispatcher_expire_attributes(struct dispatcher *dispatcher, fuse_ino_t ino);

/* Makes it forget the node's pages. That waits for the reads in progress, so reply first. */
TASK_FN void dispatcher_drop_pages(struct dispatcher *dispatcher, fuse_ino_t ino);
/* And what a name stands for, which waits for the calls in that directory. */
TASK_FN void dispatcher_drop_name(struct dispatcher *dispatcher, fuse_ino_t dir, const char *name);

/* Stops reading, cancels the requests that change nothing, and waits for the rest. If the caller
 * is cancelled, so are they. */
TASK_FN void dispatcher_free(struct dispatcher *dispatcher);
