/* Private to fs/: the names that one open directory has been given, by offset, so that its listing
 * can be taken up again after any of them whatever has been added or removed since. No I/O. */
#pragma once

#include "base/pack.h"
#include "fs/listing/entries.h"

/* A place in a listing. A bucket with folders may give them later than the objects around them, so
 * each of the two has its own last name. */
struct bookmark {
    char *last[2]; /* by whether the entry has an object; NULL before the first */
    char *from;    /* no name to come is listed before this; NULL if none is to come */
};

void bookmark_clear(struct bookmark *mark);

/* Drops the entries that were given before the place. `in_step` says that the bucket gives objects
 * and directories in one order. */
void bookmark_drop_given(const struct bookmark *mark, bool in_step, GPtrArray *entries);

struct trail;

/* `used` counts the memory of the names in all the trails of a mount, which may take `allowed`. */
struct trail *trail_new(size_t *used, size_t allowed);
void trail_free(struct trail *trail);

/* Says that the entries to be added next follow `mark`. */
void trail_turn(struct trail *trail, const struct bookmark *mark);

/* Records that `entries` have the offsets from `first` on, which are above all earlier ones.
 * `later` is the `from` of the place after them. While too much memory is used, the trail keeps
 * only the starting place of its older pages. */
void trail_add(struct trail *trail, uint64_t first, const GPtrArray *entries, const char *later);

/* Fills `mark` with the place just after the entry at `offset`. If that entry is forgotten or was
 * never added, it gives an earlier place and returns how many entries lay between. `origin` is the
 * offset of the listing's first entry; the offset before it gives the start. */
uint64_t trail_find(const struct trail *trail, uint64_t origin, uint64_t offset,
                    struct bookmark *mark);

/* Reads into a trail that is new. Unless `whole`, only the latest pages are packed. */
void trail_pack(struct trail *trail, struct pack *pack, bool whole);
