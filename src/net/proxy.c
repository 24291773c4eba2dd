#include "net/proxy.h"

#include <glib.h>

#include "base/environment.h"

static bool is_loopback(const char *url)
{
    g_autofree char *host = NULL;

    if (!g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, NULL, NULL))
        return false;
    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "::1") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}

const char *proxy_for(const char *url, bool tls)
{
    /* The first two are for TLS alone. */
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};

    for (size_t i = tls ? 0 : 2; i < G_N_ELEMENTS(names); i++) {
        const char *proxy = environment_get(names[i]);

        if (proxy)
            return is_loopback(url) ? "" : proxy;
    }
    return "";
}

void proxy_conceal(char *error, size_t size)
{
    if (g_str_has_prefix(error, "Unsupported proxy"))
        g_strlcpy(error, "the proxy's URL is not valid; correct https_proxy or http_proxy", size);
}
