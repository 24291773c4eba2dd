/* What a Parquet file's footer says about the reads to come. Nothing in this room does I/O, and
 * nothing in it is more than a hint: a wrong footer costs some useless requests at worst.
 *
 * footer.h gathers the footer from the bytes that a reader is given, layout.h finds the column
 * chunks in it, and columns.h decides which of them to fetch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The bytes of a file from `start` up to, but not including, `end`. */
struct place {
    uint64_t start;
    uint64_t end;
};

static inline uint64_t place_length(struct place place)
{
    return place.end - place.start;
}
