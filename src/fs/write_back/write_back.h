/* The room for --write-back: changes that are acknowledged once they are in a local journal, and
 * made in the bucket later. A change (change.h) passes through its files in this order:
 *
 *   defer.h         decides whether it can wait
 *   backlog.h       queues it, in order for any one name
 *   journal.h       keeps it on disk meanwhile
 *   backlog_send.c  takes it when it is due, and deals with how it ends
 *   refusal.h       says whether one that was refused is tried again
 *   send.c          makes it in the bucket, in a way that may be repeated after a crash */
#pragma once

#include "fs/node/public.h"

struct journal_config {
    const char *dir;
    /* What the names in it refer to. */
    const char *endpoint; /* NULL for Google's */
    const char *bucket;
    const char *prefix;
};

/* Turns write-back on, for one bucket. Sends nothing. */
TASK_FN bool fs_open_journal(struct fs *fs, const struct journal_config *config,
                             unsigned connections, GError **error);

/* Makes the changes that an earlier mount left, if any. Comes before every operation. */
TASK_FN bool fs_replay_journal(struct fs *fs, GError **error);
