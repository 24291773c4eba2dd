/* Where a Parquet file's column chunks are. */
#pragma once

#include <stddef.h>

#include "read/parquet/parquet.h"

struct layout {
    uint64_t schema; /* a hash, equal for files with the same columns */
    unsigned columns;
    unsigned count; /* of chunks: `columns` for each row group, and at least one */
    /* Row group by row group. They rise through the file and do not overlap; some may be empty. */
    struct place chunks[];
};

/* Parses the untrusted FileMetaData of a file in which it begins at `data_end`. NULL if it is
 * damaged, has more than `max_chunks`, or has them in another order or another file.
 * The result is for g_free. */
struct layout *layout_parse(const uint8_t *footer, size_t length, uint64_t data_end,
                            unsigned max_chunks);

/* The index of the first chunk that ends after `offset`, or the count. */
unsigned layout_find(const struct layout *layout, uint64_t offset);
