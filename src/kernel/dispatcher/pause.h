/* Private to kernel/: pausing a dispatcher, and passing its calls on to that of the next daemon. */
#pragma once

#include "kernel/dispatcher/dispatcher.h"
#include "kernel/ids/estate_file.h"

/* Reads and starts nothing more. Calls that can be repeated are stopped, unanswered; changes that
 * have begun run to their end. */
void dispatcher_pause(struct dispatcher *dispatcher);
void dispatcher_resume(struct dispatcher *dispatcher);

/* Whether no call but the caller's own is running, and no thread is writing to the kernel. */
bool dispatcher_is_at_rest(const struct dispatcher *dispatcher);

/* The kernel's INIT, once the dispatcher is ready. Gives a reference. */
GBytes *dispatcher_handshake(const struct dispatcher *dispatcher);
void dispatcher_bequeath(const struct dispatcher *dispatcher, struct estate_writer *writer);

/* These three are for a dispatcher that is new, and take up their calls as soon as the caller
 * yields. The handshake comes first, since libfuse serves nothing before it. */
void dispatcher_inherit_handshake(struct dispatcher *dispatcher, GBytes *handshake);
void dispatcher_inherit_call(struct dispatcher *dispatcher, struct pack *pack);
/* After a crash: repeats the calls in flight that can be, and answers the rest with an error. */
void dispatcher_inherit_slots(struct dispatcher *dispatcher);
