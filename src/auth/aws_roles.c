/* The servers that give out a role's temporary keys: STS, a container's agent and an instance's. */

#include <errno.h>
#include <string.h>

#include "auth/aws_credential.h"
#include "auth/oauth.h"
#include "base/environment.h"
#include "base/units.h"
#include "base/xml.h"

#define AGENT "the container's credential agent"
#define INSTANCE "AWS's metadata server"
#define NO_KEYS                                                                                    \
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, add a profile to ~/.aws/credentials, or "    \
    "use --anonymous-access"
#define ANSWER_TIMEOUT (2 * SECOND)

static TASK_FN int load_secret(const char *path, GString *text, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (!credential_load_text(path, text, &failure))
        return fail_as(error, EACCES, "cannot use the token file %s: %s", path, failure->message);
    g_strstrip(text->str);
    return 0;
}

int aws_ask_sts(struct http_client *http, const char *role, const char *token_file,
                const char *region, struct token *token, GError **error)
{
    g_autofree char *usual =
        g_strdup_printf("https://sts.%s.amazonaws.com/", region ?: "us-east-1");
    const char *chosen =
        environment_get("AWS_ENDPOINT_URL_STS") ?: environment_get("AWS_ENDPOINT_URL");
    const char *url = chosen ?: usual;
    g_autoptr(GString) identity = g_string_new(NULL);
    int result = load_secret(token_file, identity, error);

    if (result < 0)
        return result;

    AUTO(http_request) request = http_request_new("POST", url);
    g_autoptr(GString) form = g_string_new("Action=AssumeRoleWithWebIdentity&Version=2011-06-15");

    g_string_append_uri_escaped(g_string_append(form, "&RoleArn="), role, NULL, FALSE);
    g_string_append_uri_escaped(g_string_append(form, "&RoleSessionName="),
                                environment_get("AWS_ROLE_SESSION_NAME") ?: "gcsfuse-c", NULL,
                                FALSE);
    g_string_append_uri_escaped(g_string_append(form, "&WebIdentityToken="), identity->str, NULL,
                                FALSE);
    http_add_header(request, "Content-Type", "application/x-www-form-urlencoded");
    http_add_body(request, form->str, form->len);
    result = oauth_send(http, request, "AWS's token service",
                        "check the role's ARN and its trust policy", error);
    if (result < 0)
        return result;

    AUTO(xml) reply = xml_parse(request->reply);
    const struct xml *given =
        xml_child(xml_child(reply, "AssumeRoleWithWebIdentityResult"), "Credentials");
    struct aws_keys keys = {xml_text_at(given, "AccessKeyId"),
                            xml_text_at(given, "SecretAccessKey"),
                            xml_text_at(given, "SessionToken")};

    return aws_keys_pack(keys, xml_text_at(given, "Expiration"), "AWS's token service", token,
                         error);
}

static int read_keys(const GString *text, const char *server, struct token *token, GError **error)
{
    g_autoptr(json_t) reply = json_loadb(text->str, text->len, 0, NULL);
    struct aws_keys keys = {credential_optional(reply, "AccessKeyId"),
                            credential_optional(reply, "SecretAccessKey"),
                            credential_optional(reply, "Token")};

    return aws_keys_pack(keys, credential_optional(reply, "Expiration"), server, token, error);
}

static struct http_request *local_request(const char *method, const char *base, const char *path)
{
    g_autofree char *url = g_build_path("/", base, path, NULL);
    struct http_request *request = http_request_new(method, url);

    request->bypass_proxy = true;
    request->idle_timeout = ANSWER_TIMEOUT;
    return request;
}

/* Its token must not cross a network in the clear. */
static bool may_be_an_agent(const char *url)
{
    return g_regex_match_simple("^(https://|http://"
                                "(localhost|127(\\.\\d+){3}|\\[::1\\]|169\\.254\\.170\\.23?|\\["
                                "fd00:ec2::23\\])(:\\d+)?(/|\\z))",
                                url, G_REGEX_RAW, 0);
}

int aws_ask_container(struct http_client *http, struct token *token, GError **error)
{
    const char *path = environment_get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *base =
        path ? "http://169.254.170.2" : environment_get("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token_file = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autoptr(GString) proof =
        g_string_new(token_file ? NULL : environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN"));

    if (!may_be_an_agent(base))
        return fail_as(
            error, EACCES,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI must use HTTPS, or lead to this machine");

    AUTO(http_request) request = local_request("GET", base, path);
    int result = token_file ? load_secret(token_file, proof, error) : 0;

    if (*proof->str)
        http_add_header(request, "Authorization", proof->str);
    result = result ?: oauth_send(http, request, AGENT, "give the task or the pod a role", error);
    return result ?: read_keys(request->reply, AGENT, token, error);
}

static TASK_FN int ask_role(struct http_client *http, const char *base, const char *session,
                            const char *role, GString *answer, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(role, "+=,@", FALSE);
    g_autofree char *path =
        g_strconcat("latest/meta-data/iam/security-credentials/", escaped, NULL);
    AUTO(http_request) request = local_request("GET", base, path);

    if (session)
        http_add_header(request, "X-aws-ec2-metadata-token", session);

    int result =
        oauth_send(http, request, INSTANCE, "attach a role to this instance, or " NO_KEYS, error);

    g_string_assign(answer, g_strstrip(request->reply->str));
    return result;
}

int aws_ask_instance(struct http_client *http, struct token *token, GError **error)
{
    const char *base =
        environment_get("AWS_EC2_METADATA_SERVICE_ENDPOINT") ?: "http://" METADATA_SERVER_ADDRESS;

    if (g_ascii_strcasecmp(environment_get("AWS_EC2_METADATA_DISABLED") ?: "", "true") == 0)
        return fail_as(error, EACCES, "found no credentials for S3; " NO_KEYS);

    AUTO(http_request) opening = local_request("PUT", base, "latest/api/token");
    g_autoptr(GString) role = g_string_new(NULL);
    g_autoptr(GString) keys = g_string_new(NULL);
    static bool has_answered;

    http_add_header(opening, "X-aws-ec2-metadata-token-ttl-seconds", "300");

    int result = http_perform(http, opening);

    if (result == -ECANCELED)
        return fail_as(error, ECANCELED, "the wait for " INSTANCE " was cancelled");
    if (result < 0 && has_answered)
        return fail_as(error, EAGAIN, "cannot reach " INSTANCE ": %s", opening->error);
    if (result < 0)
        return fail_as(error, ENOKEY,
                       "found no credentials for S3, and no metadata server; " NO_KEYS);
    has_answered = true;

    /* Older servers have no sessions. */
    const char *session = opening->status == 200 ? g_strstrip(opening->reply->str) : NULL;

    int asked = ask_role(http, base, session, "", role, error)
                    ?: ask_role(http, base, session, role->str, keys, error);

    return asked ?: read_keys(keys, INSTANCE, token, error);
}
