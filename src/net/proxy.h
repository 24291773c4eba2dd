/* Which proxy the environment names, by gcsfuse's rules. libcurl applies $no_proxy afterwards. */
#pragma once

#include <stdbool.h>

/* "" if there is none for `url`. */
const char *proxy_for(const char *url, bool tls);
