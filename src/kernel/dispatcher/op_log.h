/* Private to kernel/: the debug log's line for a request, as in
 * "read /dir/file (4096 bytes at 0) by pid 812: 100 bytes in 21.4 ms". */
#pragma once

#include <sys/uio.h>

#include "kernel/ids/ids.h"

/* The part before the colon. Call it before the handler, which may rename or drop the nodes. NULL
 * for a request that is never logged. */
char *op_log_describe(const struct ids *ids, const struct fuse_in_header *request);

/* `reply` begins with its header. Requests that only ask, such as lookups, are many, and are logged
 * only if they fail. */
void op_log_reply(uint32_t opcode, const char *description, const struct iovec *reply, int count,
                  int64_t duration);
