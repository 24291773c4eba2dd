/* The memory that this process's cgroups allow it. Calls block. `root` is the folder that holds
 * proc/ and sys/. */
#pragma once

#include <stdint.h>

/* The lowest limit, or UINT64_MAX. */
uint64_t cgroup_memory_limit(const char *root);

/* How much more could be used within every limit and the machine, once the page cache is given up.
 */
uint64_t cgroup_memory_available(const char *root);
