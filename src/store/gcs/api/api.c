#include "store/gcs/api/api.h"

#include "base/environment.h"

static char *choose_endpoint(const char *endpoint, const struct auth *auth)
{
    const char *emulator = environment_get("STORAGE_EMULATOR_HOST");

    if (endpoint)
        return g_strdup(endpoint);
    if (emulator)
        return g_strconcat(strstr(emulator, "://") ? "" : "http://", emulator, NULL);
    return g_strconcat("https://storage.", auth_universe(auth), NULL);
}

static char *origin_of(const char *endpoint)
{
    g_autoptr(GRegex) tail = g_regex_new("(/+storage/v1)?/*$", 0, 0, NULL);

    return g_regex_replace_literal(tail, endpoint, -1, 0, "", 0, NULL);
}

void api_init(struct api *api, const char *endpoint, const char *billing_project, struct auth *auth)
{
    g_autofree char *chosen = choose_endpoint(endpoint, auth);
    g_autofree char *valid = g_utf8_make_valid(chosen, -1);

    api->service = &api->store.service;
    api->auth = auth;
    api->origin = origin_of(valid);
    api->billing_project = g_strdup(billing_project);
    api->quota_project = billing_project ? NULL : auth_quota_project(auth);
}

void api_clear(struct api *api)
{
    g_free(api->origin);
    g_free(api->billing_project);
}

const char *api_quota_project(const struct api *api)
{
    return api->demands_project ? api->quota_project : NULL;
}

bool api_meet_demand(struct api *api, const char *refusal)
{
    if (!api->quota_project || !strcasestr(refusal, "requester pays"))
        return false;
    if (!api->demands_project)
        log_warning("bucket %s is a requester pays bucket, so its requests are charged to the "
                    "credentials' quota project, %s; --billing-project names another",
                    api->service->bucket, api->quota_project);
    api->demands_project = true;
    return true;
}

bool blames_policy(const char *refusal)
{
    return strstr(refusal, "orgPolicyConstraintFailed") ||
           strcasestr(refusal, "violates constraint");
}
