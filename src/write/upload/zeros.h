/* Builds long runs of zeros on the server, by concatenating one small upload with itself. */
#pragma once

#include "write/state.h"

#define ZEROS_UNIT MIB
#define ZEROS_RUNGS 5

/* Scratch objects of zeros: the first of ZEROS_UNIT, and each STORE_CONCAT_MAX times as long as the
 * one before. All zeros is none. */
struct zeros {
    unsigned count;
    struct remote *rungs[ZEROS_RUNGS];
};

/* Deletes them in the background. */
void zeros_clear(struct zeros *zeros);

/* The front of `span` that is worth building; empty unless it is a long hole. */
struct extent zeros_worth_building(struct span span);

/* Makes the rungs that a hole of `length` needs. One task at a time. */
TASK_FN int zeros_prepare(struct zeros *zeros, const struct draft *draft, uint64_t length);

/* Makes a part for a `hole` that has been prepared for, and relocates the hole into it. */
TASK_FN int zeros_build(const struct zeros *zeros, struct draft *draft, const struct map *hole);
