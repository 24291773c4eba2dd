/* Which proxy the environment names, by gcsfuse's rules. libcurl applies $no_proxy afterwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "" if there is none for `url`. */
const char *proxy_for(const char *url, bool tls);

/* libcurl quotes a proxy's URL that it cannot use, password and all. This rewords such an error. */
void proxy_conceal(char *error, size_t size);
