/* How S3 wants requests addressed and signed, and how it says no. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "auth/aws_credential.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "store/s3/client.h"

/* Servers allow fifteen minutes. */
#define TOLERATED_SKEW_SECONDS 120
#define DOUBT_INTERVAL (60 * SECOND)
#define DOUBT_LENGTH (2 * SECOND)
#define DATE_HEADER_FORMAT "%Y%m%dT%H%M%SZ"

char *s3_origin(const struct s3 *s3)
{
    g_autofree char *amazon = g_strdup_printf("https://s3.%s.amazonaws.com%s", s3->region,
                                              g_str_has_prefix(s3->region, "cn-") ? ".cn" : "");
    GString *origin = g_string_new(s3->endpoint ?: amazon);
    const char *bucket = s3->store.service.bucket;

    while (g_str_has_suffix(origin->str, "/"))
        g_string_truncate(origin, origin->len - 1);
    if (s3->virtual_host) {
        g_autofree char *label = g_strconcat(bucket, ".", NULL);

        g_string_insert(origin, (gssize)MIN(strcspn(origin->str, ":") + strlen("://"), origin->len),
                        label);
    }
    return g_string_free(origin, FALSE);
}

static char *url_of(const struct s3 *s3, const char *path)
{
    g_autofree char *origin = s3_origin(s3);
    bool is_bucket = *path != '/';

    if (s3->virtual_host)
        return g_strconcat(origin, is_bucket ? "/" : "", path, NULL);
    return g_strconcat(origin, "/", s3->store.service.bucket, path, NULL);
}

static TASK_FN int get_credential(struct service *service, char **credential, GError **error)
{
    return auth_token(s3_of_service(service)->auth, credential, error);
}

static void reject_credential(struct service *service, const char *credential)
{
    auth_reject(s3_of_service(service)->auth, credential);
}

static bool is_added_by_signing(const char *name)
{
    static const char *const names[] = {"Authorization", "x-amz-date", "x-amz-content-sha256",
                                        "x-amz-security-token", NULL};

    return g_strv_contains(names, name);
}

/* An object's bytes have a checksum of their own, so they are not hashed too. */
static void sign(const struct call *call, struct http_request *request, const char *credential)
{
    const struct s3 *s3 = s3_of_service(call->service);
    g_autofree char *url = url_of(s3, call->url->str);

    http_request_set_url(request, url);
    if (!credential)
        return;

    g_autofree char *token = g_strdup(credential);
    struct aws_keys keys = aws_keys_unpack(token);
    g_auto(GStrv) headers = http_request_headers(request);
    g_autofree char *hash = call->body ? sigv4_hash(call->body, strlen(call->body)) : NULL;
    struct sigv4_request unsigned_request = {
        .method = call->method,
        .url = url,
        .headers = (const char *const *)headers,
        .payload_hash = call->uploads ? SIGV4_UNSIGNED_PAYLOAD : hash,
        .region = s3->region,
        .service = "s3",
        .time = time(NULL) + s3->clock_offset,
    };
    g_auto(GStrv) all = sigv4_sign(&unsigned_request, &keys);

    for (char **pair = all; pair && *pair; pair += 2)
        if (is_added_by_signing(pair[0]))
            http_add_header(request, pair[0], pair[1]);
}

/* Other calls may have corrected the clock already, so this goes by what the request said. */
static bool correct_clock(struct s3 *s3, const struct http_request *request, pairs sent)
{
    const char *stamp = pairs_get(sent, "x-amz-date");
    time_t theirs = timestamp_parse_http(http_reply_header(request, "date"));
    struct tm ours = {0};

    if (!stamp || theirs <= 0 || !strptime(stamp, DATE_HEADER_FORMAT, &ours) ||
        labs(theirs - timegm(&ours)) < TOLERATED_SKEW_SECONDS)
        return false;
    if (labs(theirs - time(NULL) - s3->clock_offset) >= TOLERATED_SKEW_SECONDS)
        log_warning("This machine's clock is %ld s from the server's, which requests will follow; "
                    "set it right, as with NTP.",
                    (long)(time(NULL) - theirs));
    s3->clock_offset = theirs - time(NULL);
    return true;
}

static bool correct_region(struct s3 *s3, const char *region, pairs sent)
{
    const char *signature = pairs_get(sent, "Authorization");

    if (!region || !g_regex_match_simple("^[A-Za-z0-9_-]{1,64}\\z", region, G_REGEX_RAW, 0))
        return false;

    g_autofree char *scope = g_strconcat("/", region, "/s3/", NULL);

    if (g_str_equal(region, s3->region))
        return signature && !strstr(signature, scope);
    log_info("The bucket is in the region %s, not %s; --s3-region=%s would save asking.", region,
             s3->region, region);
    g_free(s3->region);
    s3->region = g_strdup(region);
    return true;
}

int s3_result_of_code(const char *code)
{
    static const struct {
        const char *code;
        int result;
    } meanings[] = {
        {"PreconditionFailed", -ESTALE},
        {"ConditionalRequestConflict", -EAGAIN},
        {"OperationAborted", -EAGAIN},
        {"InternalError", -EAGAIN},
        {"SlowDown", -EAGAIN},
        {"ServiceUnavailable", -EAGAIN},
        {"RequestTimeout", -EAGAIN},
        {"IncompleteBody", -EAGAIN},
        {"BadDigest", -EBADMSG},
        {"XAmzContentChecksumMismatch", -EBADMSG},
        {"ExpiredToken", -EKEYREJECTED},
        {"InvalidToken", -EKEYREJECTED},
        {"TokenRefreshRequired", -EKEYREJECTED},
        {"InvalidAccessKeyId", -EKEYREJECTED},
        {"NoSuchUpload", -EPIPE},
        {"InvalidPart", -EPIPE},
        {"MetadataTooLarge", -ENOSPC},
        {"XMinioStorageFull", -ENOSPC},
        {"QuotaExceeded", -EDQUOT},
        {"EntityTooLarge", -EFBIG},
        {"KeyTooLongError", -ENAMETOOLONG},
        {"XMinioInvalidObjectName", -EINVAL},
        {"NotImplemented", -EIO},
    };

    for (size_t i = 0; code && i < G_N_ELEMENTS(meanings); i++)
        if (g_str_equal(code, meanings[i].code))
            return meanings[i].result;
    return 0;
}

/* The answer to HEAD has no body to say whether the keys have been revoked or may not look there.
 * The second can be frequent, so new keys are asked for only in a moment of every minute. */
static bool may_doubt_keys(struct s3 *s3)
{
    int64_t now = g_get_monotonic_time();

    if (!s3->doubted_keys_at || now - s3->doubted_keys_at > DOUBT_INTERVAL)
        s3->doubted_keys_at = now;
    return now - s3->doubted_keys_at < DOUBT_LENGTH;
}

/* Only the code and the message are passed on: the rest of an error may repeat the keys. */
static int read_refusal(const struct call *call, const struct http_request *request, char **message)
{
    struct s3 *s3 = s3_of_service(call->service);
    AUTO(xml) error = xml_parse(request->reply);
    const char *code = xml_text_at(error, "Code");
    g_auto(GStrv) sent = http_request_headers(request);
    int status = request->status;

    *message =
        code ? g_strdup_printf("%.64s: %.300s", code, xml_text_at(error, "Message") ?: "") : NULL;
    if (status / 100 == 3 || status == 400 || status == 403) {
        const char *region =
            http_reply_header(request, "x-amz-bucket-region") ?: xml_text_at(error, "Region");
        bool moved = correct_region(s3, region, (pairs)sent);

        if (correct_clock(s3, request, (pairs)sent) || moved)
            return -ERESTART;
    }
    /* A conflict at the end of a multipart upload wants every part again. */
    if (status == 409 && g_str_equal(call->action, "finalize") &&
        g_strcmp0(code, "OperationAborted") != 0)
        return -EPIPE;
    /* The answer to HEAD has no body to say that the keys have expired. */
    if (status == 400 && !code && pairs_get((pairs)sent, "x-amz-security-token"))
        return -EKEYREJECTED;
    if (status == 403 && !code && pairs_get((pairs)sent, "Authorization") && may_doubt_keys(s3))
        return -EKEYREJECTED;
    return status == 501 ? -EIO : s3_result_of_code(code);
}

const struct dialect s3_dialect = {
    .scheme = "s3",
    .body_type = "application/xml",
    .get_credential = get_credential,
    .late_credential = "no keys came in time; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    .reject_credential = reject_credential,
    .sign = sign,
    .read_refusal = read_refusal,
};
