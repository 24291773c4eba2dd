/* A compact encoding, for state that one process leaves to another on the same machine.
 *
 * Every function works in both directions, so that one piece of code both writes a structure and
 * reads it back: `size = pack_number(pack, size)` writes `size`, or replaces it. Reading past the
 * end gives zeros, and sets `torn`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct pack {
    GByteArray *written; /* NULL for reading */
    GArray *descriptors; /* int: those that have been written, and must be passed on */
    const uint8_t *next;
    size_t left;
    bool torn;
};

/* What is read may point into `data`. */
static inline struct pack pack_reading(const void *data, size_t size)
{
    return (struct pack){.next = data, .left = size};
}

static inline bool pack_reads(const struct pack *pack)
{
    return !pack->written;
}

uint64_t pack_number(struct pack *pack, uint64_t number);
/* For a variable of any integer type. */
#define PACK(pack, variable)                                                                       \
    ((variable) = (typeof(variable))pack_number(pack, (uint64_t)(variable)))

void pack_time(struct pack *pack, struct timespec *time);
const void *pack_bytes(struct pack *pack, const void *data, size_t *size);
/* A text may be NULL. The first lends what it reads; the second frees `*text` for a copy. */
const char *pack_text(struct pack *pack, const char *text);
void pack_owned_text(struct pack *pack, char **text);
/* A list that ends in NULL, or NULL. Reading gives one for g_strfreev. */
void pack_texts(struct pack *pack, char ***texts);
/* The elements of an array, as they lie in memory. Reading appends them. */
void pack_array(struct pack *pack, GArray *array);
/* A descriptor that the next process inherits, or -1. */
void pack_descriptor(struct pack *pack, int *fd);
