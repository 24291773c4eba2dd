/* The room for where a draft's bytes lie: in the pool, in the spill file or in the bucket. A map
 * (map.h) says which are where. */
#pragma once

#include "read/prefetcher.h"
#include "store/change.h"

struct staging_config {
    const char *temp_dir;
    bool parallel_uploads;
    unsigned connections;
    bool defer_uploads;      /* send nothing before a commit */
    const char *journal_dir; /* another place for saved drafts; may be NULL */
    uint64_t saved_limit;    /* bytes that they may take in all; 0 for any number */
};

/* Where the drafts of a process keep unsent bytes: the pool, and a file in the temp directory. */
struct staging;

struct staging *staging_new(const struct staging_config *config, struct pool *pool,
                            struct read_ahead *read_ahead);
/* Every draft must have been freed. Waits for their leftover parts to be deleted. */
TASK_FN void staging_free(struct staging *staging);

/* From now on, writes that would take more memory than this go to the temp directory. */
void staging_limit(struct staging *staging, size_t bytes);

/* For the pool's evictor: starts moving up to `missing` blocks to disk. */
void staging_evict(struct staging *staging, enum pool_use use, size_t missing);
