/* Private to fs/: keeps operations that make requests out of each other's way.
 *
 * A claim on a node keeps the directories above it from being renamed. A claim may also lock
 * nodes, which orders commits, renames, removals and changes of metadata, and keeps a file from
 * being closed meanwhile, or opened unless it is only being committed. None of these waits can be
 * cancelled. */
#pragma once

#include "fs/node/node.h"

struct claim {
    GList link;
    struct task *task;
    int64_t since;
    struct node *paths[2];
    struct node *locks[2];
};

/* Declares a claim that ends with its scope. */
#define CLAIM(name) __attribute__((cleanup(claim_end))) struct claim name = {0}

void claim_end(struct claim *claim);

/* Once for each claim, in this order. `other` may be NULL. */
TASK_FN void claim_paths(struct claim *claim, struct node *node, struct node *other);
TASK_FN void claim_locks(struct claim *claim, struct node *node, struct node *other);

/* Both of the above. */
TASK_FN void claim_node(struct claim *claim, struct node *node);

/* For a task whose one lock is on `node`: lets whoever waits for that lock go first. */
TASK_FN void claim_give_way(struct node *node);

/* Waits until other tasks have no claim under `dir` that was made before `until`. */
TASK_FN void claims_wait(struct node *dir, int64_t until);
