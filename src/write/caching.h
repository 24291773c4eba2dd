/* Private to write/: copies what is written into the disk cache, so that it need not be downloaded.
 *
 * The bytes of a large file leave this machine before its version is known. They are cached under a
 * provisional key as they go, which the commit exchanges for the object's. */
#pragma once

#include "base/sync.h"
#include "read/cache/cache.h"
#include "write/content/map.h"

struct draft;

/* All zeros has cached nothing. */
struct caching {
    struct cache_entry *provisional;
    uint64_t reached; /* the end of what that has, or will have */
    uint64_t waiting; /* bytes that are yet to be copied */
    struct task_group copies;
};

/* Call it before `before` is relocated to `after`. */
void caching_note_relocation(struct draft *draft, const struct map *before,
                             const struct map *after);
/* Call it before the content changes from `offset` on. */
void caching_note_change(struct draft *draft, uint64_t offset);

/* Holds a writer back while the disk is far behind. */
TASK_FN void caching_keep_pace(struct draft *draft);

/* Says that `content` has become `made`, in place of `replaced`, which may be NULL. */
TASK_FN void caching_finish(struct draft *draft, const struct map *content,
                            const struct object *replaced, const struct object *made);
TASK_FN void caching_end(struct draft *draft);
