#include "base/budget.h"

#include <glib.h>

#include "base/address_space.h"
#include "base/task.h"

/* Code, libraries, certificates and the kernel's request buffer. */
#define FIXED_COST (19 * MIB)
/* A connection's transfer and TLS buffers, and the stack of the task that uses it. On a Rapid
 * bucket data bypasses these connections, and the same share pays for the windows of gRPC. */
#define CONNECTION_COST (256 * KIB)
#define CONNECTIONS_PER_THREAD 16
#define CONNECTIONS_PER_COURIER 64
#define LEAST_CONNECTIONS 12
/* The kernel's calls are of seven kinds, and some start a second task. The rest is for fetches,
 * uploads and chores. */
#define TASKS_PER_CALL 10
#define OTHER_TASKS 128
/* libuv's four threads have stacks of its own choosing. */
#define THREAD_POOL_STACKS (4 * (8 * MIB))

struct budget budget_divide(size_t limit, unsigned cores)
{
    size_t flexible = limit - FIXED_COST;
    unsigned connections = CLAMP(flexible / 8 / CONNECTION_COST, LEAST_CONNECTIONS, 1024);
    size_t metadata = flexible / 10;
    /* Calls that wait, replies being decoded, and heap that is free but not yet returned. */
    size_t slack = flexible / 12;

    return (struct budget){
        .pool_bytes = flexible - connections * CONNECTION_COST - metadata - slack,
        .metadata_bytes = metadata,
        .connections = connections,
        /* Half of the cores are left to the programs that use the mount. */
        .transfer_threads = MAX(MIN(cores / 2, connections / CONNECTIONS_PER_THREAD), 1),
        /* With fewer than four cores a courier only takes time from the
         * reader, and the blocks that they hold would be missed from a small pool. */
        .couriers = MIN(cores / 4, connections / CONNECTIONS_PER_COURIER),
        .calls = connections + MAX(connections / 4, LEAST_CONNECTIONS),
        .calls_on_one_file = connections,
        /* One write of the largest size must not use it up. */
        .request_bytes = slack / 2 + MIB + 128 * KIB,
    };
}

size_t budget_address_space(size_t limit, unsigned cores)
{
    struct budget budget = budget_divide(limit, cores);
    size_t tasks = (size_t)budget.calls * TASKS_PER_CALL + OTHER_TASKS;
    /* Each connection may be resolving a name, on a thread of its own. */
    size_t threads = budget.transfer_threads + budget.couriers + budget.connections;

    /* Half as much again is for the inodes and open files that the limit does not cover. */
    return limit + limit / 2 + tasks * TASK_STACK_SIZE + threads * SMALL_THREAD_STACK +
           THREAD_POOL_STACKS;
}
