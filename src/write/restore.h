/* Turns a saved draft (saved/saved.h) into a draft again, which can be read or committed. */
#pragma once

#include "write/draft.h"
#include "write/saved/saved.h"

struct restored {
    struct draft *draft;
    uint64_t missing; /* bytes that read as zeros, since they were not saved or have gone since */
    int file_fd;
    int spill_fd;
};

/* Copies nothing: the draft refers to the saved files and to the objects, and deletes none of them.
 * `store` may be NULL if no range is in the bucket. It needs restored_clear whatever the result. */
TASK_FN int draft_restore(struct restored *restored, const struct saved *saved,
                          struct staging *staging, struct store *store);
TASK_FN void restored_clear(struct restored *restored);

/* Deletes the scratch objects that `saved` names. */
TASK_FN int saved_delete_parts(const struct saved *saved, struct store *store);
