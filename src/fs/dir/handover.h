/* Private to fs/dir/: which entries of a listing the kernel gets with their nodes.
 *
 * The kernel keeps each node that it is given. So once the nodes that are held fill the metadata
 * share it gets bare names, and the cache answers its lookups. A reader that looks up most of
 * those, as `ls -l` does, makes the kernel hold the nodes anyway: it is spared the lookups. */
#pragma once

#include "fs/listing/entries.h"

struct handover {
    GPtrArray *samples; /* names that went bare; NULL if there are none */
    unsigned seen;
    bool looks_up; /* the reader looked up most of the last samples */
};

/* Call it before the entry enters the cache. */
bool handover_is_bare(const struct handover *handover, const struct node *dir, const char *name);

/* Notes an entry that the kernel has been given. */
void handover_note(struct handover *handover, const char *name, bool bare);

/* Looks at what the reader has done with the entries so far. Call it at the start of a read. */
void handover_review(struct handover *handover, const struct node *dir);

void handover_clear(struct handover *handover);
