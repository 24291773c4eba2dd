#include "auth/aws_source.h"

#include "auth/oauth.h"
#include "auth/sigv4.h"
#include "auth/subject_token.h"
#include "base/environment.h"

#define SERVER "AWS's metadata server"
#define VERIFICATION_URL "regional_cred_verification_url"
#define SESSION_URL "imdsv2_session_token_url"
#define SESSION_SECONDS "300"
#define ANSWER_TIMEOUT (5 * SECOND)

static char *host_of(const char *url)
{
    char *host = NULL;

    if (url)
        g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, NULL, NULL);
    return host;
}

/* A key file must not be able to pass off another server's answers as this machine's identity. */
static bool check_metadata_url(const json_t *source, const char *key, GError **error)
{
    if (!credential_optional(source, key))
        return true;

    g_autofree char *url = oauth_url_at(source, key, NULL, error);
    g_autofree char *host = host_of(url);
    g_autofree char *named = host_of(environment_get("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    const char *allowed[] = {"169.254.169.254", "fd00:ec2::254", named, NULL};

    return url && (g_strv_contains(allowed, host ?: "") ||
                   fail_with(error, EINVAL, "its \"%s\" does not lead to " SERVER, key));
}

static char *verification_url(const json_t *source, const char *region)
{
    GString *url = g_string_new(json_string_at(source, VERIFICATION_URL));

    g_string_replace(url, "{region}", region, 0);
    return g_string_free(url, FALSE);
}

bool aws_source_check(const json_t *file, GError **error)
{
    const json_t *source = subject_token_source(file);
    const char *kind = json_string_at(source, "environment_id") ?: "";
    g_autofree char *url = verification_url(source, "region");

    if (!g_str_equal(kind, "aws1"))
        return fail_with(error, ENOTSUP, "its \"environment_id\", \"%.64s\", is not supported",
                         kind);
    if (!oauth_is_http_url(url))
        return fail_with(error, EINVAL, "its \"" VERIFICATION_URL "\" is not an HTTP or HTTPS URL");
    return check_metadata_url(source, "url", error) &&
           check_metadata_url(source, "region_url", error) &&
           check_metadata_url(source, SESSION_URL, error);
}

/* The questions to the metadata server that one token takes. */
struct inquiry {
    const json_t *source;
    struct http_client *http;
    char *session; /* IMDSv2's token, once there is one */
    GError **error;
};

static TASK_FN int exchange(struct inquiry *inquiry, struct http_request *request, char **answer)
{
    request->bypass_proxy = true;
    request->idle_timeout = ANSWER_TIMEOUT;

    int result = oauth_send(inquiry->http, request, SERVER,
                            "attach an IAM role to this instance, and give \"" SESSION_URL
                            "\" if it demands IMDSv2",
                            inquiry->error);

    if (result == 0)
        *answer = g_strstrip(g_strdup(request->reply->str));
    return result;
}

static TASK_FN int open_session(struct inquiry *inquiry)
{
    const char *url = credential_optional(inquiry->source, SESSION_URL);

    if (!url || inquiry->session)
        return 0;

    AUTO(http_request) request = http_request_new("PUT", url);

    http_add_header(request, "X-aws-ec2-metadata-token-ttl-seconds", SESSION_SECONDS);
    return exchange(inquiry, request, &inquiry->session);
}

/* `variables` are what the user could set in place of an answer. `url` may be NULL. */
static TASK_FN int ask(struct inquiry *inquiry, const char *url, const char *variables,
                       char **answer)
{
    if (g_ascii_strcasecmp(environment_get("AWS_EC2_METADATA_DISABLED") ?: "", "true") == 0)
        return fail_as(inquiry->error, EACCES,
                       "AWS_EC2_METADATA_DISABLED forbids asking " SERVER "; set %s", variables);
    if (!url)
        return fail_as(inquiry->error, EACCES, "the key file has no URL of " SERVER "; set %s",
                       variables);

    int result = open_session(inquiry);

    if (result != 0)
        return result;

    AUTO(http_request) request = http_request_new("GET", url);

    if (inquiry->session)
        http_add_header(request, "X-aws-ec2-metadata-token", inquiry->session);
    return exchange(inquiry, request, answer);
}

static TASK_FN int find_region(struct inquiry *inquiry, char **region)
{
    *region = g_strdup(environment_get("AWS_REGION") ?: environment_get("AWS_DEFAULT_REGION"));
    if (!*region) {
        int result =
            ask(inquiry, credential_optional(inquiry->source, "region_url"), "AWS_REGION", region);

        if (result != 0)
            return result;
        /* The answer is a zone, such as us-east-1d. */
        if (**region)
            (*region)[strlen(*region) - 1] = '\0';
    }
    if (!g_regex_match_simple("^[a-z0-9-]+\\z", *region, G_REGEX_RAW, 0))
        return fail_as(inquiry->error, EACCES, "the AWS region is malformed; check AWS_REGION");
    return 0;
}

/* `reply` gets what the keys point into, unless they come from the environment. */
static TASK_FN int find_keys(struct inquiry *inquiry, struct aws_keys *keys, json_t **reply)
{
    static const char variables[] = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    const char *url = credential_optional(inquiry->source, "url");
    g_autofree char *role = NULL;
    g_autofree char *text = NULL;

    *keys = (struct aws_keys){environment_get("AWS_ACCESS_KEY_ID"),
                              environment_get("AWS_SECRET_ACCESS_KEY"),
                              environment_get("AWS_SESSION_TOKEN")};
    if (keys->id && keys->secret)
        return 0;

    int result = ask(inquiry, url, variables, &role);

    if (result != 0)
        return result;

    g_autofree char *escaped = g_uri_escape_string(role, "+=,@", FALSE);
    g_autofree char *role_url = g_build_path("/", url, escaped, NULL);

    result = ask(inquiry, role_url, variables, &text);
    if (result != 0)
        return result;
    *reply = json_loads(text, 0, NULL);
    *keys = (struct aws_keys){credential_optional(*reply, "AccessKeyId"),
                              credential_optional(*reply, "SecretAccessKey"),
                              credential_optional(*reply, "Token")};
    if (!keys->id || !keys->secret)
        return fail_as(inquiry->error, EACCES, SERVER " sent no keys; check the instance's role");
    return 0;
}

/* NULL if any of it is not text. */
static char *signed_request(const json_t *file, const char *region, const struct aws_keys *keys)
{
    g_autofree char *url = verification_url(subject_token_source(file), region);
    const char *target[] = {"x-goog-cloud-target-resource", json_string_at(file, "audience"), NULL};
    struct sigv4_request request = {.method = "POST",
                                    .url = url,
                                    .headers = target,
                                    .region = region,
                                    .service = "sts",
                                    .time = time(NULL)};
    g_auto(GStrv) headers = sigv4_sign(&request, keys);
    g_autoptr(json_t) list = json_array();

    if (!headers)
        return NULL;
    for (char **at = headers; *at; at += 2)
        if (json_array_append_new(list, json_pack("{ss ss}", "key", at[0], "value", at[1])) < 0)
            return NULL;

    g_autoptr(json_t) whole =
        json_pack("{ss ss sO}", "url", url, "method", request.method, "headers", list);
    g_autofree char *text = json_dumps(whole, JSON_COMPACT);

    return g_uri_escape_string(text, NULL, FALSE);
}

int aws_source_read(const json_t *file, struct http_client *http, char **token, GError **error)
{
    struct inquiry inquiry = {subject_token_source(file), http, .error = error};
    g_autofree char *region = NULL;
    g_autoptr(json_t) reply = NULL;
    struct aws_keys keys = {0};
    int result = find_region(&inquiry, &region) ?: find_keys(&inquiry, &keys, &reply);

    g_free(inquiry.session);
    if (result != 0)
        return result;
    *token = signed_request(file, region, &keys);
    return *token ? 0
                  : fail_as(error, EACCES, "the AWS keys are malformed; check AWS_ACCESS_KEY_ID");
}
