#include "store/json/api.h"

#define GOOGLE_ORIGIN "https://storage.googleapis.com"

static char *origin_of(const char *endpoint)
{
    g_autoptr(GRegex) tail = g_regex_new("(/+storage/v1)?/*$", 0, 0, NULL);

    return g_regex_replace_literal(tail, endpoint, -1, 0, "", 0, NULL);
}

void api_init(struct api *api, const struct store_config *config, struct http_client *http,
              struct auth *auth)
{
    g_autofree char *endpoint = g_utf8_make_valid(config->endpoint ?: GOOGLE_ORIGIN, -1);

    *api = (struct api){
        .http = http,
        .auth = auth,
        .origin = origin_of(endpoint),
        .bucket = g_strdup(config->bucket),
        .prefix = g_strdup(config->prefix),
        .billing_project = g_strdup(config->billing_project),
    };
}

void api_clear(struct api *api)
{
    g_free(api->origin);
    g_free(api->bucket);
    g_free(api->prefix);
    g_free(api->billing_project);
}
