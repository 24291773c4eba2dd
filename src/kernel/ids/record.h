/* Private to kernel/: the brief estate that a supervised daemon keeps up to date against its own
 * crash. It is appended to one of two files, and written afresh in the other whenever it has
 * doubled. Every function but the first takes NULL for no record. */
#pragma once

#include "kernel/ids/estate_file.h"

struct record;

/* Fills in `watcher`. Both that and `connection` must outlive it. */
struct record *record_new(const int files[2], const struct connection *connection,
                          const struct ids *ids, struct node_watcher *watcher);
TASK_FN void record_free(struct record *record);

void record_node(struct record *record, struct node *node);
void record_file(struct record *record, struct handle *handle);
void record_dir(struct record *record, struct dir_handle *handle);
void record_closing(struct record *record, enum entry_kind kind, uint64_t id);

/* Call it before each reply, so that a successor knows all that the kernel was told. */
void record_flush(struct record *record);
