/* Private to fs/: leaving shared locks to the next process. `revived` is as in node/serials.h, and
 * has the handles too. */
#pragma once

#include "base/pack.h"
#include "fs/node/public.h"

/* Whether a note is being changed. If that were cut off, nobody could tell what it says. */
bool locks_are_busy(const struct fs *fs);

/* The mount's lease and its places in ledgers. */
void locks_pack(struct fs *fs, struct pack *pack, GHashTable *revived);
/* The locks on a file that is open. */
void locks_pack_file(struct node *node, struct pack *pack, GHashTable *revived);

/* Call it once all is read. Locks that come without the mount's lease are lost, which fences the
 * mount until their holders have let go. */
void locks_carry_on(struct fs *fs);
