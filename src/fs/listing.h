/* Private to fs/: turns the pages of a listing into the names that a directory shows. No I/O. */
#pragma once

#include "fs/node.h"

struct listed {
    enum node_kind kind;   /* missing for a name that only this mount knows */
    struct object *object; /* NULL for a directory with no marker */
    char name[];
};

/* An array that frees its `struct listed *`. */
GPtrArray *listed_array_new(void);
void listed_add(GPtrArray *entries, const char *name, enum node_kind kind,
                const struct object *object);

struct listing {
    const char *prefix;
    bool implicit_dirs;
    /* Files that a directory on a later page may yet shadow. Holds references to objects. */
    GSList *undecided;
};

/* Appends the names that `page` settles to `entries`, in order. Names that cannot be part of a
 * path are left out. */
void listing_add_page(struct listing *listing, const struct store_page *page, GPtrArray *entries);
void listing_clear(struct listing *listing);
