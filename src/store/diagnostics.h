/* Questions about a bucket that only a person wants answered. None changes anything. */
#pragma once

#include "store/store.h"

/* A word such as "flat" or "hierarchical"; NULL if the bucket will not say. */
TASK_FN const char *store_kind(struct store *store);

/* Why the separate service that carries this bucket's data does not answer, or NULL if it does or
 * there is none. Free it with g_free. */
TASK_FN char *store_reach_data(struct store *store);

/* Gives those of `permissions`, a list that ends in NULL, that the caller holds on the bucket. */
TASK_FN int store_test_permissions(struct store *store, const char *const *permissions,
                                   char ***held);

/* How a large new file at the top would go up, if parallel uploads are on. */
enum write_path {
    WRITE_DENIED,
    WRITE_APPENDS,
    WRITE_MULTIPART,
    WRITE_PARTS,
    WRITE_PARTS_UNCONFIRMED, /* the first new object will tell */
    WRITE_STREAM_UNDELETABLE,
    WRITE_STREAM_UNSUITABLE
};

TASK_FN enum write_path store_write_path(struct store *store);
