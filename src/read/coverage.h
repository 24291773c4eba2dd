/* Decides, from the reads of one file, when the rest of it is worth fetching whole. It does no I/O.
 *
 * Only reads that nothing foresaw count, so scans and strides never get there, and sparse reads do
 * not add up to enough. */
#pragma once

#include <stdbool.h>

#include "read/extent.h"

/* The reads that count must amount to one part in so many of the file. */
#define COVERAGE_PART 16
#define COVERAGE_PART_OF_WEIGHTS 128

enum format {
    FORMAT_UNKNOWN,
    FORMAT_WEIGHTS,  /* loaded whole, in an order of its own; every read counts */
    FORMAT_COLUMNAR, /* its footer leads readers to just what they need; never due */
};

enum format format_of_name(const char *name);
/* From the last four bytes of a file. */
bool format_is_columnar(const char end[static 4]);

struct coverage;

/* Free it with g_free. */
struct coverage *coverage_new(uint64_t file_size, enum format format);

/* `missed` says that some of `read` had not been requested. */
void coverage_observe(struct coverage *coverage, struct extent read, bool missed);

/* Each degree of `caution` doubles what must have been read. */
bool coverage_is_due(const struct coverage *coverage, unsigned caution);

/* The caution for later files, once a reader has left one that was due. */
unsigned coverage_next_caution(unsigned caution, uint64_t file_size, uint64_t bytes_read);
