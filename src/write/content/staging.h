/* Private to write/: what the drafts of a process share. */
#pragma once

#include "write/content/buffer.h"
#include "write/content/content.h"

/* A smaller object is cheaper to fetch or to send again than to build on in the bucket. */
#define SMALL_OBJECT (2 * MIB)

/* The disk space of saved drafts. */
struct saved_space {
    uint64_t limit;
    uint64_t used;
    unsigned saves; /* under way */
    int64_t measure_at;
    struct task_mutex measuring;
};

struct staging {
    char *temp_dir;
    char *journal_dir; /* may be NULL */
    struct saved_space saved;
    bool parallel_uploads;
    bool defer_uploads;
    struct shelf *shelf;
    struct read_ahead *read_ahead;

    /* In bytes, and each a multiple of a block. */
    size_t single_max; /* the largest file that goes in one request */
    size_t part_size;
    size_t headroom; /* kept free for writes that are on their way */
    size_t window;   /* writers wait while more than this is being sent */

    /* Parts are merged whenever there are so many, which bounds the memory that tracks them. */
    unsigned unmerged_max;
    /* Beyond so many spans in the process, blocks written in small pieces are coalesced. */
    size_t spans_max;
    /* Of the remotes that no read is using, only so many of the latest keep their prefetchers. */
    unsigned prefetchers_max;
    GQueue prefetching;

    size_t sending;    /* bytes of the parts that writers have started */
    struct waitq sent; /* woken when one of those ends, or a stream's chunk, or a commit */
    GQueue streams;    /* struct stream, of outflow.h */
    struct task_semaphore part_requests;
    /* For work that needs memory of its own. What is all local must not wait for the network. */
    struct task_semaphore assemblies;
    struct task_semaphore local_assemblies;
    struct task_semaphore cache_copies;

    GQueue discarded;
    struct task_group deletions;
};

/* Deletes `object` in the background. */
void staging_discard(struct staging *staging, struct store *store, const struct object *object);

/* As task_group_join, but cancels the rest once no child has ended for `patience`. */
TASK_FN void join_within(struct task_group *group, int64_t patience);
