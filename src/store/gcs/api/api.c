#include "store/gcs/api/api.h"

#include "base/environment.h"

static char *choose_endpoint(const struct store_config *config, const struct auth *auth)
{
    const char *emulator = environment_get("STORAGE_EMULATOR_HOST");

    if (config->endpoint)
        return g_strdup(config->endpoint);
    if (emulator)
        return g_strconcat(strstr(emulator, "://") ? "" : "http://", emulator, NULL);
    return g_strconcat("https://storage.", auth_universe(auth), NULL);
}

static char *origin_of(const char *endpoint)
{
    g_autoptr(GRegex) tail = g_regex_new("(/+storage/v1)?/*$", 0, 0, NULL);

    return g_regex_replace_literal(tail, endpoint, -1, 0, "", 0, NULL);
}

void api_init(struct api *api, const struct store_config *config, struct http_client *http,
              struct auth *auth)
{
    g_autofree char *chosen = choose_endpoint(config, auth);
    g_autofree char *endpoint = g_utf8_make_valid(chosen, -1);

    *api = (struct api){
        .http = http,
        .auth = auth,
        .origin = origin_of(endpoint),
        .bucket = g_strdup(config->bucket),
        .prefix = g_strdup(config->prefix),
        .billing_project = g_strdup(config->billing_project),
        .quota_project = config->billing_project ? NULL : auth_quota_project(auth),
        .retry = config->retry,
        .requests.per_second = config->requests_per_second,
    };
    api->retry.upload_silence = config->retry.upload_silence ?: HTTP_DEFAULT_IDLE_TIMEOUT;
}

void api_clear(struct api *api)
{
    g_free(api->origin);
    g_free(api->bucket);
    g_free(api->prefix);
    g_free(api->billing_project);
}

int await_rate(struct rate *rate, double amount)
{
    int64_t wait = rate_take(rate, amount, g_get_monotonic_time());
    int result = wait > 0 ? task_sleep(wait) : 0;

    if (result < 0)
        rate_give_back(rate, amount);
    return result;
}
