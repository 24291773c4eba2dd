/* Sizes in bytes and times in microseconds, the units used everywhere inside the daemon. */
#pragma once

#include <stdint.h>

#define KIB ((uint64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define MILLISECOND ((int64_t)1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define YEAR (MINUTE * 60 * 24 * 365)
#define FOREVER INT64_MAX
