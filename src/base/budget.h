/* Divides the one memory limit among everything that can grow. */
#pragma once

#include <stddef.h>

struct budget {
    size_t pool_bytes;
    size_t metadata_bytes;
    unsigned connections;
    unsigned transfer_threads;
};

/* `limit` is in bytes, and at least 32 MiB. */
struct budget budget_divide(size_t limit, unsigned cores);
