/* Bytes on their way from a connection to a reader. They go straight to the reader's memory if it
 * is waiting, and queue up otherwise. All zeros is an empty inbox. */
#pragma once

#include <glib.h>
#include <sys/uio.h>

struct inbox {
    size_t queued;
    size_t wanted; /* still missing from the reader's memory */

    GQueue blocks;
    const struct iovec *iov;
    size_t filled; /* of `*iov` */
};

void inbox_put(struct inbox *inbox, const void *data, size_t length);

/* Fills `iov` from the queue, and then from later puts. It is borrowed until `wanted` is 0. */
void inbox_request(struct inbox *inbox, const struct iovec *iov, size_t count);

/* Drops the queue. A request stays as unfilled as it was. */
void inbox_drop(struct inbox *inbox);
