/* Orders for sorting and searching. Each is given the addresses of two values. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static inline int compare_uint64s(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}
