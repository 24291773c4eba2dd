#include "store/gcs/json/explain.h"

#include <errno.h>

#include "base/log.h"

static bool mentions(const struct call_failure *failure, const char *words)
{
    return strcasestr(failure->cause, words) != NULL;
}

static char *explain_refusal(const struct api *api, const struct call_failure *failure)
{
    const char *bucket = api->service->bucket;
    const char *cause = failure->cause;

    if (failure->status == 404)
        return g_strdup_printf("bucket %s does not exist at %s; check its name", bucket,
                               api->origin);
    if (!api->billing_project && mentions(failure, "requester pays"))
        return g_strdup_printf("bucket %s is a requester pays bucket; name the project to charge "
                               "with --billing-project",
                               bucket);
    if (failure->status != 401 && failure->status != 403)
        return g_strdup_printf("the server refused to list bucket %s (%s); check the bucket's "
                               "name, --billing-project and --custom-endpoint",
                               bucket, cause);
    if (failure->anonymous)
        return g_strdup_printf("anonymous access to bucket %s is denied (%s); leave out "
                               "--anonymous-access and supply credentials",
                               bucket, cause);
    if (failure->status == 401)
        return g_strdup_printf("access to bucket %s is denied: the server rejects the credentials "
                               "(%s); renew them, or give others with --key-file",
                               bucket, cause);
    return g_strdup_printf("access to bucket %s is denied (%s); grant the account the permission "
                           "storage.objects.list, for example with roles/storage.objectViewer",
                           bucket, cause);
}

static char *explain(const struct api *api, int result, const struct call_failure *failure)
{
    if (failure->source == FAILURE_CREDENTIALS)
        return g_strdup(failure->cause);
    if (failure->source == FAILURE_STATUS && result == -ETIMEDOUT)
        return g_strdup_printf("%s keeps failing to list bucket %s (%s); try again later",
                               api->origin, api->service->bucket, failure->cause);
    if (failure->source == FAILURE_STATUS)
        return explain_refusal(api, failure);
    if (failure->source == FAILURE_REPLY)
        return g_strdup_printf("%s does not answer as Cloud Storage does (%s); check "
                               "--custom-endpoint and any proxy",
                               api->origin, failure->cause);
    if (failure->source == FAILURE_ENDPOINT && mentions(failure, "certificate"))
        return g_strdup_printf("cannot trust the certificate of %s (%s); check the address, or "
                               "name its authority's certificate in SSL_CERT_FILE",
                               api->origin, failure->cause);
    return g_strdup_printf("cannot reach %s (%s); check the network and --custom-endpoint",
                           api->origin,
                           failure->source == FAILURE_NONE ? "no reply came" : failure->cause);
}

char *explain_failure(const struct api *api, int result, const struct call_failure *failure)
{
    g_autofree char *text = explain(api, result, failure);

    return log_one_line(text);
}
