/* Decides what depends on the machine or on more than one flag. Private to cli/. */
#pragma once

#include "cli/options.h"

/* Call it once, after the flags, the operands and the config file are read. */
void resolve_dependent_settings(struct options *options);
