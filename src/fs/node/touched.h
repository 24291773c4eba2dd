/* Private to fs/: the names that are known to have changed since a catalog (catalog/catalog.h) was
 * listed, by our own doing or as the bucket has said. Nodes cannot tell, since they may be evicted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct node;

/* All zeros takes no notes. */
struct touched {
    GHashTable *when;     /* from a path, or one that ends in "/" for a directory's listing */
    int64_t forgot_up_to; /* there were too many, so anything may have changed until then */
};

void touched_start(struct touched *touched);
void touched_clear(struct touched *touched);

/* For the name that a node has now. */
void touched_note(const struct node *node);

/* Whether `path` or a directory above it has changed after `time`. One that is empty or ends in "/"
 * asks about the names in that directory too. */
bool touched_since(const struct touched *touched, const char *path, int64_t time);
