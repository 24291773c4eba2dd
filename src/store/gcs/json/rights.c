/* Finding out what the caller may change, without changing anything. */
#include <errno.h>

#include "auth/scopes.h"
#include "store/call/retry.h"
#include "store/gcs/json/json.h"
#include "store/gcs/json/url.h"

#define TRIAL_TRIES 2
#define IMPOSSIBLE_GENERATION INT64_MAX

int api_survey_rights(struct api *api, struct rights_survey *found)
{
    static const char *const permissions[] = {[STORE_CREATE] = "storage.objects.create",
                                              [STORE_DELETE] = "storage.objects.delete",
                                              [STORE_RIGHTS] = "storage.buckets.get",
                                              NULL};
    g_auto(GStrv) granted = NULL;
    int result = api_test_permissions(api, permissions, &granted);

    if (result < 0)
        return result;
    found->may_examine = g_strv_contains((pairs)granted, permissions[STORE_RIGHTS]);

    /* That answer goes by roles alone. */
    g_auto(GStrv) scopes = auth_scopes(api->auth);
    bool may_write = !scopes || scopes_reach(scopes) >= REACH_WRITE;

    for (int right = 0; right < STORE_RIGHTS; right++)
        found->held[right] = may_write && g_strv_contains((pairs)granted, permissions[right]);
    return 0;
}

/* An upload that is begun and never continued makes no object. */
static void aim_at_creating(struct call *call, const struct api *api)
{
    call->method = "POST";
    call->url = g_string_append(url_new(api, "/upload"), "/o?uploadType=resumable");
    call->body = "{}";
    url_param_name(call->url, api, "name", call->name);
    url_require(call->url, NULL);
}

static void aim_at_deleting(struct call *call, const struct api *api)
{
    call->method = "DELETE";
    call->url = url_new(api, "");
    url_add_name(call->url, api, "o", call->name);
    url_param_number(call->url, "generation", IMPOSSIBLE_GENERATION);
    url_param_number(call->url, "ifGenerationMatch", IMPOSSIBLE_GENERATION);
}

int api_try_right(struct api *api, enum store_right right, const char *name,
                  struct call_failure *failure)
{
    struct call call = {.service = api->service,
                        .action = "test permissions on",
                        .name = name,
                        .latency = &api->service->lookups,
                        .most_tries = TRIAL_TRIES,
                        .quiet = true};

    (right == STORE_CREATE ? aim_at_creating : aim_at_deleting)(&call, api);

    int result = call_run(&call);
    bool is_answer =
        call.failure.source == FAILURE_STATUS && !retry_is_transient_status(call.failure.status);

    *failure = call.failure;
    if (result == 0 || result == -ECANCELED)
        return result;
    if (!is_answer)
        return -EIO;
    return result == -EACCES ? result : 0;
}
