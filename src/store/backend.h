/* Private to store/: what a store remembers. */
#pragma once

#include "store/gcs/api/layout.h"
#include "store/gcs/grpc/grpc.h"

/* Whether objects may be built from parts. */
struct composing {
    bool known;
    bool allowed;
    unsigned lookups;           /* that have ended, with an answer or without */
    struct task_semaphore turn; /* to look it up */
};

struct store {
    struct api api;
    struct rapid rapid;
    struct layout_cache layout;
    struct composing composing;
    struct rate downloads;
    bool managed_folders;
    bool move_by_copy;
};
