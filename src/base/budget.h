/* Divides the one memory limit among everything that can grow. */
#pragma once

#include <stddef.h>

struct budget {
    size_t pool_bytes;
    size_t metadata_bytes;
    unsigned connections;
    unsigned transfer_threads;
    unsigned couriers; /* threads that copy large replies into the kernel */
    /* Of the calls of one kind, how many run at once, and how many of those may be on one file. */
    unsigned calls;
    unsigned calls_on_one_file;
    size_t request_bytes; /* for the requests of calls that wait */
};

/* `limit` is in bytes, and at least 32 MiB. */
struct budget budget_divide(size_t limit, unsigned cores);

/* The most address space that the daemon maps under `limit`, beyond its code, provided that
 * address_space.h has been told to save it. */
size_t budget_address_space(size_t limit, unsigned cores);
