/* One attempt to save a draft in one directory: puts what is only on this machine in a file, and
 * describes where the rest is. */
#pragma once

#include "write/content/remote.h"
#include "write/saved/saved.h"

/* The server may be the reason why the draft is being saved, and the daemon may be stopping. */
#define SERVER_PATIENCE (5 * SECOND)

struct saving {
    struct staging *staging;
    struct map *content;
    struct map *gaps; /* as in ../gaps.h, and as long as `content` */
    struct saved *saved;
    char *copy_buffer; /* of PREFETCHER_MAX_READ bytes */
    char **dirs;
    uint64_t spilled;
    uint64_t in_memory;
    int64_t paused_late; /* for descriptors, since the task was cancelled */

    /* Of the latest attempt. */
    const char *dir;
    bool allows_loss;
    int fd;
    int description_fd;
    uint64_t charged; /* against the limit */
    bool met_limit;
};

/* Sets `spilled` and `in_memory`, once, before any attempt. */
void saving_count_local(struct saving *saving);

/* Fills in the path and the ranges of `saved`. Bytes that the disk refuses fail it, unless it
 * `allows_loss`. A failure leaves nothing behind but `saved->spill_path`, for the next attempt. */
TASK_FN int saving_attempt(struct saving *saving, const char *dir, bool allows_loss);
