#include "base/landing.h"

#include "base/crc32c.h"

struct landing *landing_new(size_t count, bool sums_blocks)
{
    struct landing *landing = g_malloc0(sizeof *landing + count * sizeof landing->sums[0]);

    landing->awaited = LANDING_NOBODY_WAITS;
    landing->sums_blocks = sums_blocks;
    return landing;
}

void landing_sum_up(struct landing *landing, const struct iovec *iov, size_t first, size_t end)
{
    for (size_t i = first; landing->sums_blocks && i < end; i++)
        landing->sums[i] = crc32c_extend(0, iov[i].iov_base, iov[i].iov_len);
    landing->summed = end;
}

bool landing_is_awaited(const struct landing *landing)
{
    return landing->full > landing->awaited;
}

/* Each thread writes its own counter before it reads the other's, so one of them sees both. */
void landing_await(struct landing *landing, size_t index)
{
    if (index >= landing->awaited)
        return;
    landing->awaited = index;
    if (landing->news && landing_is_awaited(landing))
        waitq_wake_all(landing->news);
}

bool landing_sum(const struct landing *landing, size_t index, uint32_t *crc)
{
    if (!landing->sums_blocks || index >= landing->summed)
        return false;
    *crc = landing->sums[index];
    return true;
}

uint32_t landing_crc32c(const struct landing *landing, const struct iovec *iov, size_t count)
{
    uint32_t whole = 0;
    uint32_t block;

    for (size_t i = 0; i < count; i++)
        whole = landing && landing_sum(landing, i, &block)
                    ? crc32c_combine(whole, block, iov[i].iov_len)
                    : crc32c_extend(whole, iov[i].iov_base, iov[i].iov_len);
    return whole;
}
