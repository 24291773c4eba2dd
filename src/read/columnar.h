/* Carries out what parquet/ decides, for one prefetcher. Nothing here yields. */
#pragma once

#include "read/buffers.h"
#include "read/parquet/parquet.h"
#include "read/policy.h"

struct columnar {
    struct tables *tables; /* NULL if nothing is to be guessed, or no longer */
    struct store *store;
    const struct object *object;
    struct buffers *buffers;
    uint64_t bytes_read;
    uint64_t memory; /* the file's share at its latest read */
    struct place footer_place;
    struct footer *footer;   /* while it is being gathered */
    struct table *table;     /* once it has been understood */
    struct columns *columns; /* from the first read after that */
};

/* The kernel's read-ahead that suits a file, in KiB, or 0 for the usual. It has to be chosen at
 * the open, when there is only the name to go by. */
unsigned columnar_kernel_window(const struct object *object);

/* `tables` may be NULL. The other arguments must last until columnar_close. */
void columnar_open(struct columnar *columnar, struct tables *tables, struct store *store,
                   const struct object *object, struct buffers *buffers);
/* The other calls do nothing after it. */
void columnar_close(struct columnar *columnar);

/* What to request for a read of `extent` that has not been fetched. */
struct extent columnar_widen(struct columnar *columnar, struct extent extent);

/* Returns whether the footer explains the read, so that no other policy need see it. */
bool columnar_observe(struct columnar *columnar, const struct policy_read *read);

/* Looks for the footer in `lease`, which is filled. */
void columnar_inspect(struct columnar *columnar, const struct lease *lease);
