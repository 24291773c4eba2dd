/* Opens a TCP connection the way the HTTP client does: libcurl resolves the name, races the
 * addresses, and tunnels through the proxy that the environment names. */
#pragma once

#include <curl/curl.h>

#include "base/task.h"

/* Returns a non-blocking socket. Otherwise sets `error`, and returns -EAGAIN if another try may
 * work or -EPROTO if none will. `for_tls` chooses between $https_proxy and $http_proxy.
 * `local_address` may be NULL. */
TASK_FN int dial(const char *authority, const char *local_address, bool for_tls, int64_t timeout,
                 char error[CURL_ERROR_SIZE]);
