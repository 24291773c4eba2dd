/* Private to fs/: the changes that are in the journal and not yet in the bucket.
 *
 * They are sent side by side, in order for any one name, and after the directory that holds them.
 * Sending takes no claim, so a caller may wait for it while holding any. Instead, whoever is about
 * to change a name in the bucket, or to rely on a node's object, awaits it first.
 *
 * Without --write-back `fs->backlog` is NULL, and the last group of functions does nothing. */
#pragma once

#include "fs/node/node.h"
#include "fs/write_back/journal.h"
#include "fs/write_back/refusal.h"

struct queued_change {
    struct change *change;
    struct object *replaced; /* these two as in struct attempt */
    struct object *source;
    struct node *node; /* that will have the name; NULL for a deletion, and in a replay */
    uint64_t revision; /* of the node's content, for a put, which keeps the file open */

    /* The backlog's own. */
    struct backlog *backlog;
    GList link;    /* in `all` */
    GList turn;    /* in `queue` */
    GQueue *queue; /* NULL once it is being sent */
    GQueue followers;
    int64_t due;
    size_t footprint;
    bool held;
    struct refusal refusal;
    int64_t tried_at; /* when the last attempt that was refused began; 0 if there was none */
    int64_t retry_at;
    GSList *earlier; /* as in struct attempt */
};

enum amendment {
    AMEND_IN_PLACE, /* its content or metadata */
    AMEND_NAME      /* or take it back, for either of which it must never have been sent */
};

/* The change of a locked node, or NULL if it has none. One that cannot take the amendment, such as
 * a move, is waited for. The caller must pass what it gets to one of the next three. */
TASK_FN int backlog_hold(struct node *node, enum amendment amendment, struct queued_change **held);

/* Takes NULL. */
void backlog_let_go(struct fs *fs, struct queued_change *held);

/* Journals a copy of `model`, in place of `held` if that is not NULL. On success the result is
 * known to be unsent until the caller yields. `model->node` becomes queued and local. */
TASK_FN int backlog_add(struct fs *fs, const struct queued_change *model,
                        struct queued_change *held);

/* Takes back a change. */
TASK_FN int backlog_withdraw(struct fs *fs, struct queued_change *held);

/* Waits until one more change is within the bounds. */
TASK_FN void backlog_make_room(struct fs *fs);

struct journal *backlog_journal(const struct fs *fs);

/* Logs that the journal would not take a change, unless it has just said so of another. */
void backlog_warn(struct fs *fs, const char *name, int error);

/* Call it after taking a name away: keeps it missing while the bucket may still have it. */
void backlog_hide(struct node *dir, const char *name);

/* Fails with the disk's error if a replay of the journal could undo a change to `name`, or to
 * anything beneath it if it ends in a slash. */
TASK_FN int backlog_permit_change(struct fs *fs, const char *name);

/* These wait for changes to be sent, or to fail, and then do the above. They give -ECANCELED if
 * the mount ends first. */
TASK_FN int backlog_await_name(struct fs *fs, const char *name);
TASK_FN int backlog_await(struct node *node);
/* The directory's own name, and everything beneath it. */
TASK_FN int backlog_await_tree(struct fs *fs, const char *prefix);

/* Waits only until the node is not queued, for a caller that is about to open it. Reports a
 * refusal as backlog_sync does. */
TASK_FN int backlog_await_object(struct node *node);

/* For fsync. Waits for the changes to the node and beneath it, but tries afresh any that has been
 * refused, and gives the error if it is refused again. Then makes the journal durable. */
TASK_FN int backlog_sync(struct node *node);

/* Sends everything, logging progress. False if something stays in the journal. */
TASK_FN bool backlog_drain(struct fs *fs);
/* The chores must have ended. */
TASK_FN void backlog_free(struct fs *fs);
