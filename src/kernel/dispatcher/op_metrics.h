/* Private to kernel/: what a request counts as in the metrics. */
#pragma once

#include <sys/uio.h>

#include "base/metrics.h"

enum fs_op fs_op_of(uint32_t opcode);

/* Counts the answer to a read. */
void op_metrics_count_read(const struct iovec *iov, size_t count);
