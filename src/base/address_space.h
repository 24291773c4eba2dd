/* Fits the daemon to RLIMIT_AS and RLIMIT_DATA. They count memory that is only reserved, such as
 * stacks and the pool, and GLib aborts when an allocation fails. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/units.h"

/* Of the threads that libcurl and we start, once either limit is set. */
#define SMALL_THREAD_STACK (512 * KIB)

/* Does nothing unless a limit is set. Otherwise makes threads and the heap reserve little, and
 * lowers `memory_limit_mib` as far as need be. Fails if even `least_mib` does not fit. Call it
 * before starting threads. */
bool address_space_fit(int64_t *memory_limit_mib, int64_t least_mib, GError **error);
