/* Private to the files of the backlog. */
#pragma once

#include "fs/write_back/backlog.h"

struct backlog {
    struct fs *fs;
    struct journal *journal;
    int64_t last_id;
    int64_t next_warning;
    int64_t next_refusal_warning;
    int64_t patience; /* with a refusal */
    GQueue all;
    GHashTable *by_name; /* a name without its final slash, to a GQueue of changes in order */
    GHashTable *by_node;
    uint64_t bytes;
    size_t footprint;

    GQueue waiting; /* for their time to come; those that cannot go yet follow another */
    GQueue paused;  /* after a refusal, in order of `retry_at` */
    struct task_group senders;
    unsigned sending;
    unsigned sending_max;
    unsigned cramped; /* callers that wait for room */
    struct waitq work;
    struct waitq progress;

    GSList *lingering; /* see backlog_linger.c */
    struct task_mutex mending;

    bool on_hold; /* no more are begun; see backlog_pack.h */
    bool replaying;
    bool stopped;
    int obstacle; /* that stopped a replay */
};

/* The changes to a name, oldest first, or NULL. */
GQueue *backlog_changes_to(const struct backlog *backlog, const char *name);
/* The change that makes the directory which holds `name`, or NULL. */
struct queued_change *backlog_making_parent_of(const struct backlog *backlog, const char *name);
/* What has to end before it may be sent, or NULL. */
struct queued_change *backlog_blocker_of(const struct backlog *backlog,
                                         const struct queued_change *queued);

/* `queue` may be NULL. */
void queued_put_first_in(GQueue *queue, struct queued_change *queued);
void backlog_release_followers(struct backlog *backlog, struct queued_change *queued);
/* Makes it due now, with whatever it has to wait for. */
void backlog_hurry(struct backlog *backlog, struct queued_change *queued);

void backlog_enlist(struct backlog *backlog, struct queued_change *queued);
/* The part of that which ties a change to its node. */
void backlog_bind(struct backlog *backlog, struct queued_change *queued);
/* Frees `queued`. Everything that others can see happens before it yields. */
TASK_FN void backlog_retire(struct backlog *backlog, struct queued_change *queued, bool failed);

/* For a change that has ended, but is still in the journal on the disk. */
void backlog_linger(struct backlog *backlog, const struct change *change, bool must_keep_content);
void backlog_forget_lingering(struct backlog *backlog);

/* The task that sends what is due, until it is cancelled. Takes the backlog. */
TASK_FN int backlog_dispatch(void *arg);
/* Waits for a change to end or be refused. -ECANCELED if none will. */
TASK_FN int backlog_await_progress(struct backlog *backlog, int64_t patience);
