/* Private to fs/: changes that failed with nobody to tell. The next fsync of the file, or of a
 * directory above it, reports each.
 *
 * A failure takes its node out of the tree, and the node that succeeds it may be evicted. So an
 * error is kept by its place in the tree, and moves whenever that place is renamed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/pack.h"

struct node;

/* All zeros has none. */
struct unreported_errors {
    bool any;         /* there has been one, heard or not */
    GTree *names;     /* as of objects; NULL before the first */
    size_t bytes;     /* that those take */
    bool forgot_some; /* there were too many, so anything may have one until the root hears */
};

void unreported_errors_note(struct unreported_errors *errors, const char *name);
/* For an open file, which may have left the tree. */
void unreported_errors_note_file(const struct node *node);

/* Whether the node has one, or anything beneath it has. */
bool unreported_errors_concern(const struct node *node);
/* Says that somebody has been told of those. */
void unreported_errors_forget(const struct node *node);

/* Call it before a linked node becomes `name` in `dir`. */
void unreported_errors_follow(const struct node *node, const struct node *dir, const char *name);

void unreported_errors_clear(struct unreported_errors *errors);

/* Unless `whole`, more than a few hundred cannot be told apart afterwards. */
void unreported_errors_pack(struct unreported_errors *errors, struct pack *pack, bool whole);
