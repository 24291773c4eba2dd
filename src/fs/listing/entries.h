/* Private to fs/: turns the pages of a listing into the names that a directory shows. No I/O. */
#pragma once

#include "fs/node/node.h"

struct listed {
    enum node_kind kind;
    struct object *object; /* NULL for a directory with no marker */
    int64_t began;         /* when the request for its page did */
    char *markers_from;    /* as in `struct directory` */
    char name[];
};

/* An array that frees its `struct listed *`. */
GPtrArray *listed_array_new(void);

/* As node_learn, but NULL for the hidden directory of parts. */
struct node *listed_learn(struct node *dir, const struct listed *listed);

/* Whether it can be part of a path. */
bool name_is_showable(const char *name);

struct listing {
    const char *prefix;
    bool implicit_dirs;
    bool hides_names; /* it has met one that is not showable */
    int64_t began;    /* of the page being added; the caller sets it */
    /* struct listed *: files that a directory on a later page may yet shadow. */
    GSList *undecided;
};

/* Appends the names that `page` settles to `entries`. Names that cannot be part of a path are
 * left out. The order is that of the names with a "/" added, which does not depend on where pages
 * end. */
void listing_add_page(struct listing *listing, const struct store_page *page, GPtrArray *entries);
void listing_clear(struct listing *listing);

/* Compares two names in that order. */
int listed_compare(const char *left, const char *right);

/* Whichever sorts first in the bucket, of `name` and the names that are not settled yet. */
const char *listing_first_undecided(const struct listing *listing, const char *name);

/* Only the directories among a page's names. */
GPtrArray *listed_dirs(const struct store_page *page, const char *prefix, bool implicit_dirs);
