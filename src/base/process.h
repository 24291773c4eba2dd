/* Facts about a process that is waiting on the mount. They come from /proc/PID/status alone,
 * since other files there can wait on the mount too. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether a pending signal will end it as soon as it is answered. */
bool process_is_dying(pid_t thread);

/* The process that a thread belongs to, or 0 if that cannot be told. */
pid_t process_of(pid_t thread);

/* One of this process's sizes in /proc/PID/status, such as "VmSize", in bytes; 0 if unknown. */
size_t process_own_memory(const char *name);

/* Whether it is closing its files on the way out, with no program left to hear the results. */
bool process_is_exiting(pid_t thread);

/* A new array of its supplementary groups, as gid_t; empty if they cannot be told. */
GArray *process_groups(pid_t thread);
