#include "auth/aws_credential.h"

#include <errno.h>
#include <string.h>

#include "auth/aws_profile.h"
#include "auth/oauth.h"
#include "base/environment.h"
#include "base/timestamp.h"
#include "base/units.h"

/* A file is read again this often, since tools rewrite those that hold session tokens. */
#define UNDATED_LIFETIME (10 * MINUTE)
/* An expiry that is already past may only show that this machine's clock is wrong. */
#define SHORTEST_LIFETIME (10 * SECOND)

enum source {
    FROM_ENVIRONMENT,
    FROM_PROFILE,
    FROM_WEB_IDENTITY,
    FROM_CONTAINER,
    FROM_INSTANCE
};

struct aws_credential {
    struct credential base;
    enum source source;
    char *path;
    char *profile;
    char *region;
    char *role;
    char *token_file;
    GHashTable *settings;
    GError *failure;
};

static bool fits_a_header(const char *text)
{
    return text && g_regex_match_simple("^[!-~]+\\z", text, G_REGEX_RAW, 0);
}

int aws_keys_pack(struct aws_keys keys, const char *expiry, const char *source, struct token *token,
                  GError **error)
{
    struct timespec ends;

    if (!fits_a_header(keys.id) || !keys.secret || strpbrk(keys.secret, "\r\n") ||
        (keys.session_token && !fits_a_header(keys.session_token)))
        return fail_as(error, EACCES,
                       "the access key or the secret from %s is missing or malformed; give both, "
                       "each on one line",
                       source);
    token->text = g_strjoin("\n", keys.id, keys.secret, keys.session_token, NULL);
    token->lifetime =
        timestamp_parse(expiry, &ends)
            ? CLAMP(ends.tv_sec - time(NULL), SHORTEST_LIFETIME / SECOND, YEAR / SECOND) * SECOND
            : UNDATED_LIFETIME;
    return 0;
}

struct aws_keys aws_keys_unpack(char *token)
{
    struct aws_keys keys = {.id = strsep(&token, "\n")};

    keys.secret = strsep(&token, "\n");
    keys.session_token = token;
    return keys;
}

static const char *setting(const struct aws_credential *aws, const char *name)
{
    return g_hash_table_lookup(aws->settings, name);
}

static int read_profile(void *arg)
{
    struct aws_credential *aws = arg;
    GHashTable *settings = aws_profile_read(aws->path, aws->profile, &aws->failure);

    if (!settings)
        return -EACCES;
    g_clear_pointer(&aws->settings, g_hash_table_unref);
    aws->settings = settings;
    return 0;
}

static TASK_FN int keys_of_profile(struct aws_credential *aws, struct token *token, GError **error)
{
    if (task_offload(read_profile, aws) < 0) {
        g_autoptr(GError) failure = g_steal_pointer(&aws->failure);

        return fail_as(error, EACCES, "%s", failure->message);
    }

    struct aws_keys keys = {setting(aws, "aws_access_key_id"),
                            setting(aws, "aws_secret_access_key"),
                            setting(aws, "aws_session_token")};

    return aws_keys_pack(keys, NULL, "the profile", token, error);
}

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct aws_credential *aws = (struct aws_credential *)credential;
    struct aws_keys variables = {environment_get("AWS_ACCESS_KEY_ID"),
                                 environment_get("AWS_SECRET_ACCESS_KEY"),
                                 environment_get("AWS_SESSION_TOKEN")};

    switch (aws->source) {
    case FROM_ENVIRONMENT:
        return aws_keys_pack(variables, NULL, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", token,
                             error);
    case FROM_PROFILE:
        return keys_of_profile(aws, token, error);
    case FROM_WEB_IDENTITY:
        return aws_ask_sts(http, aws->role, aws->token_file, aws->region, token, error);
    case FROM_CONTAINER:
        return aws_ask_container(http, token, error);
    default:
        return aws_ask_instance(http, token, error);
    }
}

static void aws_free(struct credential *credential)
{
    struct aws_credential *aws = (struct aws_credential *)credential;

    g_free(aws->path);
    g_free(aws->profile);
    g_free(aws->region);
    g_free(aws->role);
    g_free(aws->token_file);
    g_clear_pointer(&aws->settings, g_hash_table_unref);
    g_free(aws);
}

static bool take_web_identity(struct aws_credential *aws, const char *role, const char *token_file)
{
    if (!role || !token_file)
        return false;
    aws->role = g_strdup(role);
    aws->token_file = g_strdup(token_file);
    return true;
}

/* What a flag names comes before the environment. */
static enum source choose_source(struct aws_credential *aws)
{
    bool is_named = aws->path || aws->profile;

    if (!is_named &&
        (environment_get("AWS_ACCESS_KEY_ID") || environment_get("AWS_SECRET_ACCESS_KEY")))
        return FROM_ENVIRONMENT;
    if ((!is_named && take_web_identity(aws, environment_get("AWS_ROLE_ARN"),
                                        environment_get("AWS_WEB_IDENTITY_TOKEN_FILE"))) ||
        take_web_identity(aws, setting(aws, "role_arn"), setting(aws, "web_identity_token_file")))
        return FROM_WEB_IDENTITY;
    if (aws->path || setting(aws, "aws_access_key_id") || setting(aws, "aws_secret_access_key"))
        return FROM_PROFILE;
    if (environment_get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
        environment_get("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
        return FROM_CONTAINER;
    return FROM_INSTANCE;
}

/* To pass over such a profile would mount as somebody else. */
static bool check_supported(const struct aws_credential *aws, GError **error)
{
    static const char *const others[] = {"role_arn", "credential_process", "sso_session",
                                         "sso_start_url"};

    if (aws->source == FROM_ENVIRONMENT || aws->source == FROM_WEB_IDENTITY)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (setting(aws, others[i]))
            return fail_with(
                error, ENOTSUP,
                "the AWS profile has %s, which is not supported; put its keys in the environment, "
                "as `aws configure export-credentials --format env` prints them",
                others[i]);
    return true;
}

struct credential *aws_credential_new(const char *path, const char *profile, char **region,
                                      GError **error)
{
    static const char *const identities[] = {
        [FROM_ENVIRONMENT] = "the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        [FROM_PROFILE] = "the keys of a profile",
        [FROM_WEB_IDENTITY] = "a role, by web identity",
        [FROM_CONTAINER] = "the container's role",
        [FROM_INSTANCE] = "the instance's role",
    };
    struct aws_credential *aws = g_new(struct aws_credential, 1);

    *aws = (struct aws_credential){.base = {fetch, aws_free},
                                   .path = g_strdup(path),
                                   .profile = g_strdup(profile),
                                   .settings = aws_profile_read(path, profile, error)};
    if (aws->settings)
        aws->source = choose_source(aws);
    if (!aws->settings || !check_supported(aws, error)) {
        aws_free(&aws->base);
        return NULL;
    }

    const char *chosen = environment_get("AWS_REGION") ?: environment_get("AWS_DEFAULT_REGION");

    aws->region = g_strdup(chosen ?: setting(aws, "region"));
    aws->base.identity = g_strdup(identities[aws->source]);
    *region = g_strdup(aws->region);
    return &aws->base;
}
