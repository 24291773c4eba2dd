/* Start-up failures. Each becomes one line for the user, so its message names the cause and
 * what to do about it. The code is a positive errno. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define GCSFUSE_ERROR g_quark_from_static_string("gcsfuse-error")

/* Sets `error` and yields false, for `return fail_with(error, EINVAL, "...")`. */
#define fail_with(error, code, ...) (g_set_error(error, GCSFUSE_ERROR, code, __VA_ARGS__), false)
