/* Private to kernel/: reads requests from /dev/fuse and runs each as a task, so that a handler
 * may yield. A request's arguments last until its handler returns, except for those of a
 * WRITE, which last until channel_release_write. */
#pragma once

#include <fuse_lowlevel.h>

#include "base/task.h"

#define CHANNEL_MAX_WRITE MIB

struct channel;

/* `fuse` must be mounted. `news` is woken when either question below gets a new answer. */
struct channel *channel_new(struct fuse_session *fuse, struct waitq *news);

/* From now on any signal to a caller, and not only a fatal one, ends its wait with EINTR, if it
 * waits for a request that changes nothing, or for an fsync, which carries on. */
void channel_allow_interrupts(struct channel *channel);

/* Whether the kernel's handshake is over, and whether it has hung up. */
bool channel_is_ready(const struct channel *channel);
bool channel_has_ended(const struct channel *channel);

/* The handler of a WRITE no longer needs its data. Until then, no other request is read. */
void channel_release_write(struct channel *channel);

/* Whether the request being handled must clear the file's setuid and setgid bits, which libfuse
 * does not pass on. Ask before the first yield. */
bool channel_request_clears_set_id(const struct channel *channel);

/* Makes the kernel ask for the node's attributes again. Its cached pages stay. */
void channel_expire_attributes(struct channel *channel, fuse_ino_t ino);

/* Stops reading, cancels the requests that change nothing, and waits for the rest. If the caller
 * is cancelled, so are they. */
TASK_FN void channel_free(struct channel *channel);
