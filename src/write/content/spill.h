/* One unnamed file in the temp directory, divided into slots the size of a pool block. It exists
 * only while a slot is taken. */
#pragma once

#include "base/pack.h"
#include "base/pool.h"

struct spill;

struct slot {
    int fd;
    uint64_t offset;
};

struct spill *spill_new(const char *dir);
/* Every slot must have been given back. */
TASK_FN void spill_free(struct spill *spill);

/* Yields only to make the file, and fails with the errno of that. Not cancellable. */
TASK_FN int spill_take(struct spill *spill, struct slot *slot);
void spill_give(struct spill *spill, struct slot slot);

/* For saving a draft without copying it. These two block, and need a slot to be taken. */

/* Gives the file a name, and frees a little disk space that was set aside for describing it. */
int spill_link(const struct spill *spill, const char *path);
int spill_sync(const struct spill *spill);

/* In place of spill_give, for a slot whose bytes are to stay in the file that has been linked. */
void spill_abandon(struct spill *spill);

/* Reading takes the file over, with no slot taken: spill_adopt counts each that is in use. */
void spill_pack(struct spill *spill, struct pack *pack);
struct slot spill_adopt(struct spill *spill, uint64_t offset);
