/* The room for --shared-locks: flock, fcntl and O_EXCL that bind every mount with that flag.
 *
 * A lock belongs to the name that its file had when it was first locked. Mounts take turns at that
 * name's ledger (ledger.h), and the one whose turn it is answers without a request. Taking a turn
 * expires the whole cache, and giving one up first sends what was written. */
#pragma once

#include "fs/locks/lock_set.h"
#include "fs/node/public.h"

/* The caller fills in all of `lock` but its `file`. */

/* Takes, changes or releases a lock. -EAGAIN if another is in the way, unless it `waits`; -ENOLCK
 * if the bucket will not keep it; -EIO if this mount has lost its locks; or -ECANCELED. */
TASK_FN int fs_lock(struct lock lock, bool waits);

/* Replaces `lock` with one that is in its way, or makes it UNLOCKED. */
TASK_FN int fs_test_lock(struct lock *lock);

/* Releases the locks that were taken through a handle, which is about to be closed. */
void fs_unlock_handle(struct handle *handle);

/* The rest is for fs/. */

/* Decides an open with O_EXCL, whose `handle` is of a new file that nothing has been done with.
 * -EEXIST if another mount has made the name or is making it. */
TASK_FN int locks_reserve_name(struct handle *handle);

/* No file may be open. Takes the mount out of the ledgers, if that is quick. */
TASK_FN void locks_free(struct fs *fs);
