/* Decides, from the reads of one Parquet file, which column chunks to fetch. It does no I/O.
 *
 * The reads are the kernel's, which run on past a chunk that the program reads in pieces. So a read
 * just after such a chunk says nothing about the next column, and chunks are fetched with as much
 * slack as the kernel has been seen to want.
 *
 * Counting each chunk with its slack, those that are fetched and never read come to at most
 * COLUMNS_RISK times those that are read, plus the inherited columns of one row group. */
#pragma once

#include "base/units.h"
#include "read/parquet/layout.h"

/* The kernel runs up to two windows past a read. A window is this, or the read's size if more. */
#define COLUMNS_KERNEL_WINDOW (128 * KIB)
#define COLUMNS_MAX_SLACK (2 * MIB)
#define COLUMNS_RISK 2
/* The most that a policy keeps for each chunk of its layout. */
#define COLUMNS_BYTES_PER_CHUNK 4

struct columns_actions {
    /* Asks for one request's worth of bytes, some of which may be there already. If it is
     * refused, a later read asks again. */
    bool (*fetch)(void *arg, struct place range);
    void (*drop)(void *arg, struct place range);
    void *arg;
};

struct columns_read {
    struct place place; /* not empty; the caller fetches it */
    int64_t time;
    uint64_t memory; /* the most that may be held for the file */
};

struct columns;

/* `inherited` is NULL, or says for each column whether it was read in the last file of this schema.
 * `layout` must outlive the result. */
struct columns *columns_new(const struct layout *layout, const bool *inherited,
                            const struct columns_actions *actions);
void columns_free(struct columns *columns);

/* How far the request for a read that has not been fetched should go. At least to its end. */
uint64_t columns_request_end(struct columns *columns, const struct columns_read *read);

/* Returns whether it has seen to what follows the read, so that no other policy need. */
bool columns_observe(struct columns *columns, const struct columns_read *read);

/* For each column, whether it has been read. NULL if none has. */
const bool *columns_in_use(const struct columns *columns);
