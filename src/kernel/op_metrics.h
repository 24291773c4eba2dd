/* Private to kernel/: counting requests, and the ioctl that `gcsfuse stats` asks. */
#pragma once

#include <sys/uio.h>

#include "base/metrics.h"

enum fs_op fs_op_of(uint32_t opcode);

/* Counts the answer to a read. */
void op_metrics_count_read(const struct iovec *iov, size_t count);
