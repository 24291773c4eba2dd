/* Private to fs/: what a node has while it is open, or has content in the backlog. */
#pragma once

#include "base/sync.h"
#include "fs/node/node.h"

/* What the handles of one node share. */
struct open_file {
    struct draft *draft;
    unsigned handles; /* and changes in the backlog */
    unsigned writers;

    /* Changes of content are numbered from 1. */
    uint64_t revision;
    uint64_t committed;
    uint64_t journaled;    /* the last that was put in the backlog */
    uint64_t refused;      /* the last whose failed commit a writer is known to have heard of */
    int refusal;           /* what it heard */
    uint64_t unheard;      /* the last whose commit failed at a close that nobody may have heard */
    uint64_t overwrote;    /* the last that touched bytes which were stored, or on their way */
    uint64_t abandoned;    /* the last of a writer that the end of the mount cut off */
    uint64_t only_emptied; /* the last that was open's truncation of a clean object */
    uint64_t copied;       /* the last that made it the start of `original` */
    struct object *original;
    uint64_t sent_size; /* of the content that was last given to a commit or to the backlog */

    /* If it was made to replace whatever had its name, on old word that nothing did: when. */
    int64_t replaces_before;
    struct timespec
        streamed_mtime;    /* that its stream began with, where another would cost a copy */
    int failure;           /* of a commit in the background, which fsync reports */
    struct node *last_dir; /* that it has left, if any */
    char *last_path;       /* that it had then */

    /* See follow.h. */
    struct object *successor;
    struct task_mutex catching_up;
    bool pages_are_old;
    bool was_locked;
    int64_t validated_at; /* when a lock last made sure of its content */

    struct lock_lease *lease; /* that holds its locks; see locks/ */
    uint64_t delivered;       /* bytes that reads have given the kernel */
    bool start_is_noted;      /* by predict/, at an open, ahead of the first read */
    bool may_give_way;        /* the commit that is under way */
    bool proved_wrong;        /* reads have failed the checksum, and none has succeeded since */
    bool lost;          /* its content died with an earlier daemon, so it can only be closed */
    bool loss_is_known; /* to a writer, or to unreported_errors.h */
    bool dropped_pages; /* stores through a mapping have failed, and the kernel has let them go */
    bool streaming;     /* a task is appending what is written */
    bool awaits_close;  /* to record the mtime and the size of what has been appended */
};

/* Keep a file's draft, with or without a handle. The first to do so makes it. */
void file_retain(struct node *node);
TASK_FN void file_release(struct node *node);

/* Has a file that is open remember where it was, for an error that is still to come. */
void file_note_leaving(struct node *node, struct node *dir);

uint64_t file_size(const struct node *node);

/* Where it is, or else where it last was; NULL if that is no longer in the tree. */
const struct node *file_directory(const struct node *node);

/* The name that its object has, or would be given. */
char *file_object_name(const struct node *node);

/* Whether it is a file with content that is yet to be committed. */
bool file_is_dirty(const struct node *node);
/* Whether that content is not in the journal either. */
bool file_is_at_risk(const struct node *node);
bool file_is_lost(const struct node *node);
/* For a file that has no writer left: leaves an error for fsync if nobody has heard of its loss. */
void file_report_loss(struct node *node);
/* For a failed write of a mapping's pages, of which the program need never hear. */
void file_note_dropped_pages(struct node *node, int error);
/* As fs_check_fence, and -EIO for a file that is lost. */
int file_check_fence(const struct node *node);

/* Records that we have renamed the object of a locked node. */
void file_repin(struct node *node, const struct object *moved);

/* Whether a commit now would take away stored bytes, rather than only add to them. */
bool file_overwrites(const struct node *node);

/* 0, or why a commit must not be made: it overwrites, and its writer did not get to write all that
 * it meant to; or it lacks stores that its writer takes for made. */
int file_check_whole(const struct node *node);
