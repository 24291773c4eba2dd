/* What the thread that fills a download's blocks shares with the main loop, to spare it work: each
 * block is summed while it is still in that CPU's cache, and the loop is woken only for a block
 * that somebody waits for. A download that does not run on a transfer thread leaves it alone. */
#pragma once

#include <stdatomic.h>
#include <sys/uio.h>

#include "base/task.h"

#define LANDING_NOBODY_WAITS SIZE_MAX

struct landing {
    struct waitq *news;    /* wakes the download's task; NULL unless a request is in flight */
    atomic_size_t awaited; /* the first block that somebody waits for */
    atomic_size_t summed;  /* how many blocks are; set before their progress can be seen */
    atomic_size_t full;    /* the same, but set after that */
    bool sums_blocks;
    uint32_t sums[];
};

/* For `count` blocks. Free it with g_free. */
struct landing *landing_new(size_t count, bool sums_blocks);

/* For the transfer thread: the blocks of `iov` from `first` up to `end` have just become full. */
void landing_sum_up(struct landing *landing, const struct iovec *iov, size_t first, size_t end);

/* Whether the main loop must hear of them. */
bool landing_is_awaited(const struct landing *landing);

/* Has the download report its progress as soon as block `index` is full. */
void landing_await(struct landing *landing, size_t index);

/* The CRC32C of a block that was reported to be full. False if it was not summed. */
bool landing_sum(const struct landing *landing, size_t index, uint32_t *crc);

/* That of all of `iov`, which is full. `landing` may be NULL. */
uint32_t landing_crc32c(const struct landing *landing, const struct iovec *iov, size_t count);
