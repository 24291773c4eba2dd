/* Gathers a Parquet footer from reads of it, which may come in any order. */
#pragma once

#include <stddef.h>

#include "read/parquet/parquet.h"

/* A file ends with its footer's length and "PAR1". */
#define FOOTER_TRAILER 8

/* Where the trailer says that the footer is. Empty unless that could be true. */
struct place footer_locate(const uint8_t trailer[FOOTER_TRAILER], uint64_t file_size);

struct footer;

/* It takes as much memory as `place` is long. */
struct footer *footer_new(struct place place);
void footer_free(struct footer *footer);

/* Keeps what belongs to the footer of the file's `length` bytes at `offset`. */
void footer_add(struct footer *footer, uint64_t offset, const void *bytes, size_t length);

/* NULL while any are missing. */
const uint8_t *footer_bytes(const struct footer *footer);
