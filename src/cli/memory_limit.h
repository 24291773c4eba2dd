/* The bounds and the default of --memory-limit. */
#pragma once

#include <stdint.h>

#define MEMORY_LIMIT_MIN_MIB 32
#define MEMORY_LIMIT_MAX_MIB (INT64_C(16) << 20)

/* The default of --memory-limit: 512 MiB, or a quarter of what the machine or this process's
 * cgroup has if that is less, but never under the minimum. `root` is the folder that holds
 * proc/ and sys/. */
int64_t memory_limit_default_mib(const char *root, uint64_t machine_bytes);
