/* The requests that have been read and not yet answered, in memory that outlives the daemon. The
 * kernel sends each only once, and its caller waits for ever. A request is read straight into its
 * slot, so there is no moment at which a crash could lose it.
 *
 * A supervisor of an earlier release may read these too, so their layout never changes. */
#pragma once

#include <linux/fuse.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Holds the start of a request: all of a lookup of a name of 255 bytes. Its `len` is 0 if free. */
#define SLOT_SIZE 320

struct in_flight;

/* `fd` is a file in memory, which is empty or has been used so. NULL if it cannot be mapped. */
struct in_flight *in_flight_open(int fd);
void in_flight_close(struct in_flight *table);

bool in_flight_has_room(const struct in_flight *table);

/* As read(2) on /dev/fuse. If it succeeds, `*slot` stays taken until it is released. */
ssize_t in_flight_read(struct in_flight *table, int fuse, void *buffer, size_t size,
                       struct fuse_in_header **slot);
void in_flight_release(struct in_flight *table, struct fuse_in_header *slot);

/* Slots are numbered from 1, and 0 stands for NULL. Past the last that was ever used, it is NULL.
 */
struct fuse_in_header *in_flight_slot(const struct in_flight *table, unsigned number);
unsigned in_flight_number(const struct in_flight *table, const struct fuse_in_header *slot);

/* A daemon cannot finish dying while a thread of it waits for a page that is being read or written.
 * This answers EIO to the requests that hold pages, and leaves the rest in their slots. */
void in_flight_unlock_pages(int fd, int fuse);
