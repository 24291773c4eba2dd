/* What the daemon answers to the requests of cli/commands/. */
#pragma once

#include "kernel/control/control.h"

extern const struct control_handler control_handlers[];
