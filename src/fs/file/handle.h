/* Private to fs/: the handles of open files. */
#pragma once

#include "fs/file/file.h"
#include "fs/node/open_file.h"

/* For so long after a lookup began, a call that arrives may be the one that caused it. */
#define LOOKUP_FRESHNESS (250 * MILLISECOND)

struct handle {
    uint64_t serial;
    struct node *node;
    GList link;
    bool writable;
    bool flushed;      /* a descriptor of it has been closed by a process that it belongs to */
    bool awaits_flush; /* it has been written through since then */
    GSList *processes; /* the ids of those that opened or changed the file through it */
    pid_t last_thread;
    unsigned operations;
    struct waitq idle;
};

/* These two need the node locked, or new. */
struct handle *handle_open(struct node *node, int flags, pid_t thread);
TASK_FN void handle_close(struct handle *handle);

/* Fetches a small file for the read that is to come. -ESTALE if its object is gone, or -ECANCELED;
 * any other failure is left for that read to meet. */
TASK_FN int handle_fetch_early(struct handle *handle);

/* Waits until the node's object is where it says, as it must be for the file to be opened. */
TASK_FN int file_await_move(struct node *node);

/* False only if the thread's process is known to have neither opened nor changed the file. */
bool handle_belongs_to(const struct handle *handle, pid_t thread);

/* Records that `thread` has changed the content, nowhere before `start`. */
void handle_note_change(struct handle *handle, pid_t thread, uint64_t start);

/* For a file that is about to be changed, and is not locked: detaches it if its object has been
 * replaced or deleted, so that the kernel looks again. Returns 0 or -ECANCELED. */
TASK_FN int file_check_live(struct node *node);
