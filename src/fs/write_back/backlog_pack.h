/* Private to fs/: leaving the backlog to the next process, which finds the changes themselves in
 * the journal and sends them in its own time. Without --write-back these do nothing. */
#pragma once

#include "base/pack.h"
#include "fs/node/public.h"

/* Begins no more changes. Returns what it is still waiting for, or NULL. */
const char *backlog_wind_down(struct fs *fs);
void backlog_wind_up(struct fs *fs);

/* Reading takes the place of fs_replay_journal. `revived` is as in node/serials.h. */
void backlog_pack(struct fs *fs, struct pack *pack, GHashTable *revived);
