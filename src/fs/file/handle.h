/* Private to fs/: open files and their handles. */
#pragma once

#include "fs/node.h"

/* What the handles of one node share. */
struct open_file {
    struct draft *draft;
    unsigned handles; /* and changes in the backlog */
    unsigned writers;

    /* Changes of content are numbered from 1. */
    uint64_t version;
    uint64_t committed;
    uint64_t journaled;    /* the last that was put in the backlog */
    uint64_t refused;      /* the last whose failed commit was reported to a caller */
    uint64_t only_emptied; /* the last that was open's truncation of a clean object */
    uint64_t copied;       /* the last that made it the start of `original` */
    struct object *original;
    int failure; /* of writing it back, which fsync reports */

    bool streaming;    /* a task is appending what is written */
    bool awaits_close; /* to record the mtime and the size of what has been appended */
};

struct handle {
    struct node *node;
    GList link;
    bool writable;
    GArray *processes; /* pid_t: those that opened or changed the file through it */
    pid_t last_thread;
    unsigned operations;
    struct waitq idle;
};

/* These two need the node locked, or new. */
struct handle *handle_open(struct node *node, int flags, pid_t thread);
TASK_FN void handle_close(struct handle *handle);

/* Keep an open file's draft without a handle. */
void file_retain(struct node *node);
TASK_FN void file_release(struct node *node);

/* Waits until the node's object is where it says, as it must be for the file to be opened. */
TASK_FN int file_await_move(struct node *node);

/* Keeps the handle from being released until the end of the scope, which the kernel stops doing
 * when a caller is killed: `AUTO(handle) in_use = handle_use(handle)`. */
struct handle *handle_use(struct handle *handle);
void handle_unuse(struct handle *handle);
DEFINE_AUTO(handle, handle_unuse)

/* False only if the thread's process is known to have neither opened nor changed the file. */
bool handle_belongs_to(const struct handle *handle, pid_t thread);

/* Records that `thread` has changed the content. */
void handle_note_change(struct handle *handle, pid_t thread);

uint64_t file_size(const struct node *node);

/* The name that its object has, or would be given. */
char *file_object_name(const struct node *node);

/* Whether it is a file with content that is yet to be committed. */
bool file_is_dirty(const struct node *node);

/* Records that we have renamed the object of a locked node. */
void file_repin(struct node *node, const struct object *moved);
