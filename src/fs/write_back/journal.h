/* The changes of one mount, kept in a local directory so that they outlive the daemon.
 * docs/write-back.md gives the format. Errors are the disk's, as negative errnos. */
#pragma once

#include "fs/write_back/change.h"
#include "fs/write_back/write_back.h"

struct journal;

/* Makes the directory if need be, and locks it. Adds the changes that an earlier mount left to
 * `left`, oldest first, for the caller to free. A journal that is refused is left untouched. */
TASK_FN struct journal *journal_open(const struct journal_config *config, GPtrArray *left,
                                     GError **error);
TASK_FN void journal_close(struct journal *journal);

const char *journal_dir(const struct journal *journal);

/* Records `change`, in place of any with its id. Returns the length of its line. On failure the
 * journal is as it was, and content that only `change` names is removed. */
TASK_FN int journal_record(struct journal *journal, const struct change *change);

/* Ends a change and removes its content. On failure the change stays, unless it `was_made`. */
TASK_FN int journal_end(struct journal *journal, int64_t id, bool was_made);

/* Makes what has been recorded outlast a power cut. */
TASK_FN int journal_sync(struct journal *journal);

/* Copies what the draft holds at the call, and sets the content, size and checksum of `change`.
 * -EFBIG if the draft is large, or not all on this machine. */
TASK_FN int journal_store_content(struct journal *journal, struct draft *draft,
                                  struct change *change);

/* Returns a descriptor. With `verify`, -EBADMSG if the bytes are not those that were stored. */
TASK_FN int journal_open_content(struct journal *journal, const struct change *change, bool verify);

/* Moves the content to a file that is the user's to remove. `path` is where it is afterwards,
 * also on failure. */
TASK_FN int journal_keep_content(struct journal *journal, const struct change *change, char **path);

/* Where the content with this id is. */
char *journal_content_path(const struct journal *journal, const char *id);
