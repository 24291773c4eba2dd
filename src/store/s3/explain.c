/* Trying a bucket at the start, and saying in one line why it does not work. */

#include <errno.h>
#include <string.h>

#include "store/probe.h"
#include "store/s3/client.h"

static TASK_FN int list_one(struct store *store, struct call_failure *failure)
{
    S3_REQUEST(request, s3_of(store), "list", "GET", NULL);

    g_string_append(request.call.url, "?list-type=2&max-keys=1");
    s3_add_parameter(request.call.url, "prefix", store->service.prefix);
    request.expects = "ListBucketResult";
    request.call.quiet = true;

    int result = s3_run(&request);

    *failure = request.call.failure;
    return result;
}

static const char *cure_for_addressing(const struct s3 *s3)
{
    return s3->virtual_host
               ? "if it wants the bucket in the path, add --s3-addressing=path"
               : "if it wants the bucket in the host's name, add --s3-addressing=virtual";
}

static char *explain_status(const struct s3 *s3, const struct call_failure *failure)
{
    static const char *const cures[][2] = {
        {"InvalidAccessKeyId",
         "the server does not know the access key; check AWS_ACCESS_KEY_ID or the profile"},
        {"SignatureDoesNotMatch",
         "the secret does not go with the access key; check AWS_SECRET_ACCESS_KEY or the profile"},
        {"ExpiredToken", "the session token has expired; get new keys"},
        {"InvalidToken", "the session token is wrong; check AWS_SESSION_TOKEN or the profile"},
        {"RequestTimeTooSkewed", "this machine's clock is wrong, and the server does not give its "
                                 "own; set it, as with NTP"},
        {"AuthorizationHeaderMalformed",
         "the region is wrong; give the right one with --s3-region"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cures); i++)
        if (strstr(failure->cause, cures[i][0]))
            return g_strdup(cures[i][1]);
    if (failure->status == 403)
        return g_strdup(failure->anonymous ? "it is not public; leave out --anonymous-access"
                                           : "these keys may not list it; grant s3:ListBucket, or "
                                             "mount a prefix that they may list");
    if (failure->status == 404)
        return g_strconcat("it does not exist there; check its name and --custom-endpoint, or ",
                           cure_for_addressing(s3), NULL);
    return g_strconcat("check --custom-endpoint and --s3-region, or ", cure_for_addressing(s3),
                       NULL);
}

static char *explain(struct store *store, int result, const struct call_failure *failure)
{
    const struct s3 *s3 = s3_of(store);
    g_autofree char *origin = s3_origin(s3);
    g_autofree char *cure = NULL;

    if (failure->source == FAILURE_CREDENTIALS)
        return g_strdup(failure->cause);
    if (failure->source == FAILURE_STATUS)
        cure = explain_status(s3, failure);
    else if (failure->source == FAILURE_REPLY || s3->virtual_host)
        cure = g_strconcat("check --custom-endpoint, or ", cure_for_addressing(s3), NULL);
    else
        cure = g_strdup("check --custom-endpoint, its http or https, and SSL_CERT_FILE for a "
                        "private authority");
    return g_strdup_printf("cannot list bucket %s at %s (%s): %s", store->service.bucket, origin,
                           *failure->cause ? failure->cause : "no answer", cure);
}

bool s3_verify(struct store *store, int64_t patience, GError **error)
{
    static const struct probe probe = {list_one, explain};

    return probe_bucket(store, &probe, patience, error);
}
