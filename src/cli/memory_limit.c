#include "cli/memory_limit.h"

#include <glib.h>

#include "base/cgroup.h"

#define USUAL_LIMIT_MIB 512

int64_t memory_limit_default_mib(const char *root, uint64_t machine_bytes)
{
    uint64_t limit = cgroup_memory_limit(root);
    uint64_t available = MIN(machine_bytes, limit);

    return CLAMP((int64_t)(available / 4 >> 20), MEMORY_LIMIT_MIN_MIB, USUAL_LIMIT_MIB);
}
