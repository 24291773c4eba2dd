#include "kernel/dispatcher/in_flight.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kernel/dispatcher/dispatcher.h"

/* Only the pages that have been used take memory. */
#define SLOTS 16384

struct shared {
    uint64_t ever_used;
    char slots[SLOTS][SLOT_SIZE];
};

struct in_flight {
    struct shared *shared;
    GPtrArray *spare; /* the latest to be released is last */
};

struct fuse_in_header *in_flight_slot(const struct in_flight *table, unsigned number)
{
    if (!table || number == 0 || number > table->shared->ever_used)
        return NULL;
    return (struct fuse_in_header *)table->shared->slots[number - 1];
}

unsigned in_flight_number(const struct in_flight *table, const struct fuse_in_header *slot)
{
    return slot ? ((const char *)slot - table->shared->slots[0]) / SLOT_SIZE + 1 : 0;
}

struct in_flight *in_flight_open(int fd)
{
    struct shared *shared =
        ftruncate(fd, sizeof *shared) == 0
            ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;

    if (shared == MAP_FAILED)
        return NULL;

    struct in_flight *table = g_new(struct in_flight, 1);

    *table = (struct in_flight){shared, g_ptr_array_new()};
    for (unsigned number = shared->ever_used; number > 0; number--)
        if (in_flight_slot(table, number)->len == 0)
            g_ptr_array_add(table->spare, in_flight_slot(table, number));
    return table;
}

void in_flight_close(struct in_flight *table)
{
    munmap(table->shared, sizeof *table->shared);
    g_ptr_array_unref(table->spare);
    g_free(table);
}

bool in_flight_has_room(const struct in_flight *table)
{
    return table->spare->len > 0 || table->shared->ever_used < SLOTS;
}

void in_flight_release(struct in_flight *table, struct fuse_in_header *slot)
{
    slot->len = 0;
    g_ptr_array_add(table->spare, slot);
}

ssize_t in_flight_read(struct in_flight *table, int fuse, void *buffer, size_t size,
                       struct fuse_in_header **slot)
{
    if (table->spare->len == 0)
        in_flight_release(table, in_flight_slot(table, ++table->shared->ever_used));

    struct iovec iov[] = {{table->spare->pdata[table->spare->len - 1], SLOT_SIZE},
                          {(char *)buffer + SLOT_SIZE, size - SLOT_SIZE}};
    ssize_t got = readv(fuse, iov, G_N_ELEMENTS(iov));

    if (got > 0) {
        *slot = g_ptr_array_steal_index(table->spare, table->spare->len - 1);
        memcpy(buffer, *slot, MIN(got, SLOT_SIZE));
    }
    return got;
}

void in_flight_unlock_pages(int fd, int fuse)
{
    struct in_flight *table = in_flight_open(fd);
    g_autofree void *buffer = g_malloc(DISPATCHER_BUFFER_SIZE);
    struct fuse_in_header *slot;

    if (!table)
        return;
    while (in_flight_has_room(table) &&
           in_flight_read(table, fuse, buffer, DISPATCHER_BUFFER_SIZE, &slot) > 0)
        continue;
    for (unsigned number = 1; (slot = in_flight_slot(table, number)); number++) {
        struct fuse_out_header reply = {sizeof reply, -EIO, slot->unique};
        bool holds_pages = slot->opcode == FUSE_READ || slot->opcode == FUSE_WRITE;

        /* A successor must still learn that a write was cut off. */
        if (slot->len > 0 && holds_pages && write(fuse, &reply, sizeof reply) > 0 &&
            slot->opcode == FUSE_READ)
            in_flight_release(table, slot);
    }
    in_flight_close(table);
}
