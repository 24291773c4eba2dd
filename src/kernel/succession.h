/* How one daemon follows another on a mount. The connection to the kernel lasts for as long as any
 * process holds its descriptor, and callers wait meanwhile. */
#pragma once

#include "kernel/session.h"

/* In place of session_mount: goes on from the estate of a reload, if `config->descriptors` has one,
 * and otherwise from the record of a crash. A failure has changed nothing. */
TASK_FN bool session_take_over(struct session *session, GError **error);

/* Stops serving, and brings the mount to rest within a pause that callers will not mind. Returns
 * NULL if it has, and the caller must then not yield before session_bequeath. Otherwise it says
 * what was in the way, and is serving again. */
TASK_FN const char *session_wind_down(struct session *session);
void session_wind_up(struct session *session);
bool session_is_ending(const struct session *session);

/* Writes the whole estate to `fd`, and adds to `descriptors` (int) those that it names. The request
 * that is being handled is part of it. Returns 0 or a negative errno. */
int session_bequeath(struct session *session, int fd, GArray *descriptors);

/* A signal must wait while there is no program to act on it. session_take_over lets them in. */
void session_hold_stop_signals(bool hold);
