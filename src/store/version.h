/* Tells one state of an object from another. It is a token: only the back end that made it knows
 * what it stands for. One whose service names versions by text digests that text, and keeps it
 * among the object's properties.
 *
 * Under one name, the same version means the same bytes, as far as both go. It does not prove that
 * nothing was written meanwhile, since a service may give equal bytes an equal version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is the version of no object. */
struct version {
    int64_t token;
};

static inline bool version_equal(struct version a, struct version b)
{
    return a.token == b.token;
}

/* For writing one down, and reading it back. The number is never negative for an object in a
 * bucket, and has no other meaning: not even an order. */
static inline int64_t version_to_number(struct version version)
{
    return version.token;
}

static inline struct version version_from_number(int64_t number)
{
    return (struct version){number};
}
