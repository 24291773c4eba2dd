/* The hidden directory of parts and of objects kept aside: naming them, keeping them while they
 * are needed, and collecting those that are left behind.
 *
 * They are called OWNER_RANDOM, after the process that made them. One is collected when it has not
 * changed for a week, unless OWNER.alive is under a week old or OWNER.saved under thirty days. So
 * only a process that keeps one for long writes a marker, and no write waits for it. The directory
 * lies under the store's prefix and has no subdirectories, which would stay behind as folders. */
#pragma once

#include "base/pack.h"
#include "base/sync.h"
#include "store/store.h"

#define STORE_SCRATCH_DIR ".gcsfuse-c_tmp"

/* Tells of a name that the caller means to write. If its grant does not cover the top, the
 * directory goes as high above that name as the grant allows, and stays there. */
void store_expect_writing(struct store *store, const char *name);

/* Whether there is a place for it, where objects may be both made and deleted. */
TASK_FN bool store_can_scratch(struct store *store);

/* The directory that holds it. */
const char *store_scratch_home(const struct store *store);

/* A fresh name in it. */
TASK_FN char *store_scratch_name(struct store *store);

bool store_has_in_scratch(const struct store *store, const char *name);

/* Whether `name` is in that of any mount. */
static inline bool store_is_scratch(const char *name)
{
    return g_str_has_prefix(name, STORE_SCRATCH_DIR "/") || strstr(name, "/" STORE_SCRATCH_DIR "/");
}

/* Go around the life of one. While any is held, all are renewed daily, in the background. */
void store_hold_scratch(struct store *store);
void store_release_scratch(struct store *store);

/* Has those of this process kept for thirty days, also if it ends. Logs a failure. */
TASK_FN void store_keep_scratch(struct store *store);

/* Deletes the markers of the owner of `name`, if it has nothing else left. */
TASK_FN int store_drop_idle_markers(struct store *store, const char *name);

TASK_FN int store_collect_scratch(struct store *store);

/* Lets the next process own those of this one. */
void store_pack_scratch(struct store *store, struct pack *pack);

/* For store/: its state in a store. All zeros to begin with. */
struct scratch_lease {
    char *home;    /* NULL while the top has not been in doubt */
    char *written; /* the latest from store_expect_writing */
    size_t held;
    struct task_group renewer;
    int64_t keep_again_at;
};

TASK_FN void scratch_lease_clear(struct scratch_lease *lease);
