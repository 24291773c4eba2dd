/* Private to fs/dir/: where an open directory is in the bucket's listing. It holds about a page of
 * names, and can let go of that at any time between reads, since it resumes by name. */
#pragma once

#include "fs/listing/listing.h"
#include "fs/predict/walk.h"

/* Where the kernel keeps listings, the offsets of a resumed one are at least this. */
#define CURSOR_RESUMED_OFFSETS (UINT64_C(1) << 32)

struct cursor {
    struct node *dir;
    uint64_t origin; /* the offset of the first name */
    struct trail *trail;
    uint64_t walk;
    bool walk_knows_page; /* the next page was fetched by the walk */

    struct pager *pager; /* NULL unless a listing is under way */
    struct listing listing;
    struct bookmark start; /* of that listing */
    bool all_fetched;
    bool bare_dirs; /* fixed, since the trail tells directories with markers from those without */
    bool partial;   /* it has not put every name in the cache */
    GPtrArray *window; /* struct listed * */
    uint64_t window_offset;

    GList link; /* in the `resting_cursors` of the fs, between reads, while it has a pager */
    int64_t read_at;
    int64_t turned_at; /* when it last asked for a page; 0 before the first */
};

/* Begins a fresh listing of `dir`, which is linked and which the caller keeps. Takes over what the
 * walk has listed ahead. The cursor is awake. */
struct cursor *cursor_new(struct node *dir, uint64_t origin, struct walk_visit visit);
TASK_FN void cursor_free(struct cursor *cursor);

/* These enclose each read. Other listings may take the pages of a cursor that rests. */
void cursor_wake(struct cursor *cursor);
void cursor_rest(struct cursor *cursor);

/* Makes the window hold the name that follows the one before `*offset`, unless the listing ends
 * there, and sets `*offset` to that name's. The two differ when the listing had to be resumed: an
 * offset is never given to a second name. The caller has a claim on the directory. */
TASK_FN int cursor_seek(struct cursor *cursor, uint64_t *offset);

/* The offset after the last in the window. */
uint64_t cursor_window_end(const struct cursor *cursor);

/* Writes `cursor`, or reads one for `dir`, which is resumed at its next read. As trail_pack. */
struct cursor *cursor_pack(struct cursor *cursor, struct node *dir, struct pack *pack, bool whole);
