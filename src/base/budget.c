#include "base/budget.h"

#include <glib.h>

#include "base/units.h"

/* Code, libraries, certificates and the kernel's request buffer. */
#define FIXED_COST (19 * MIB)
/* A connection's transfer and TLS buffers, and the stack of the task that uses it. On a Rapid
 * bucket data bypasses these connections, and the same share pays for the windows of gRPC. */
#define CONNECTION_COST (256 * KIB)
#define CONNECTIONS_PER_THREAD 16

struct budget budget_divide(size_t limit, unsigned cores)
{
    size_t flexible = limit - FIXED_COST;
    unsigned connections = CLAMP(flexible / 8 / CONNECTION_COST, 12, 1024);
    size_t metadata = flexible / 10;
    /* Replies being decoded, and heap that is free but not yet returned. */
    size_t slack = flexible / 12;

    return (struct budget){
        .pool_bytes = flexible - connections * CONNECTION_COST - metadata - slack,
        .metadata_bytes = metadata,
        .connections = connections,
        /* Half of the cores are left to the programs that use the mount. */
        .transfer_threads = MAX(MIN(cores / 2, connections / CONNECTIONS_PER_THREAD), 1),
    };
}
