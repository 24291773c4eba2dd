/* The room for what commands ask of paths: warming, refreshing, versions and restoring. A **job**
 * runs in the background, with the permissions of its caller, who polls it. */
#pragma once

#include "base/json.h"
#include "fs/fs.h"

/* The JSON of an order has "kind", and "paths" relative to a directory. A job's figures are
 * numbers, and each of its items is an object, which has "path" and "error" if something failed.
 *
 *   status    figures: files, bytes, cached_files, cached_bytes, pinned_bytes, footprint
 *   room      figures: under_cap, on_disk
 *   warm      with "pin"; figures: files, bytes
 *   evict     figures: files, bytes
 *   refresh   figures: names
 *   versions  an item for each
 *   restore   with "generation", "as_of" and "dry_run"; an item for each that is restored */
struct job;

/* NULL if the order makes no sense. */
struct job *job_start(struct node *base, struct caller caller, json_t *order);

/* Waits a moment for its end. Gives "figures", the "items" since the last call, how many
 * "failures" there have been, of which only the first are items, and "done". */
TASK_FN json_t *job_poll(struct job *job);

/* Cancels it, if it is running. A poll may be in progress. */
void job_abandon(struct job *job);
