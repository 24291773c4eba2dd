/* Private to kernel/: threads that write large replies to /dev/fuse, since that write is the copy
 * into the reader's pages. A reply's bytes stay where they are, in pool blocks that are pinned
 * until it has gone. Call everything here from the main loop. */
#pragma once

#include <sys/uio.h>

#include "base/pool.h"
#include "kernel/dispatcher/in_flight.h"

struct couriers;

/* With no `threads`, or if none can be started, they take nothing. */
struct couriers *couriers_new(int fd, struct pool *pool, struct in_flight *in_flight,
                              unsigned threads);
/* Drains them first. */
TASK_FN void couriers_free(struct couriers *couriers);

/* Takes over the reply, whose header is `iov[0]`. False if the caller must write it: it is short,
 * its bytes are not in readers' blocks, or the threads have enough to do. */
bool couriers_take(struct couriers *couriers, const struct iovec *iov, size_t count);

/* Has the slot of the request whose reply was just taken released once that has gone. */
void couriers_keep_slot(struct couriers *couriers, struct fuse_in_header *slot);

bool couriers_are_idle(const struct couriers *couriers);
/* Waits until no reply is on its way. That depends on nothing but the kernel's copying. */
TASK_FN void couriers_drain(struct couriers *couriers);
