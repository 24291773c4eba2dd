#include "auth/auth.h"

#include "auth/aws_credential.h"
#include "auth/credential.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"
#include "base/sync.h"

/* Each of these shrinks in proportion for a token with a short life. */
#define RENEWAL_MARGIN (4 * MINUTE)
#define RENEWAL_PAUSE (10 * SECOND)
#define TRANSIT_MARGIN (10 * SECOND)

struct auth {
    struct credential *credential; /* NULL for anonymous access */
    struct http_client *http;
    char *description;
    char *universe;
    char *quota_project;
    char *region;
    char *token;
    int64_t renew_at;
    int64_t expires_at;
    /* A task of its own, to outlive a cancelled caller and delay none that has a token. */
    struct task_group renewal;
    struct waitq renewed;
    GError *failure; /* of the latest renewal */
};

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static bool adopt(struct auth *auth, struct credential *credential, const char *place,
                  const char *reason)
{
    if (!credential)
        return false;

    g_autofree char *text = g_strdup_printf("%s%s%s (%s)", credential->identity,
                                            place ? ", in " : "", place ?: "", reason);

    auth->credential = credential;
    auth->description = log_one_line(text);
    return true;
}

static bool adopt_file(struct auth *auth, const char *path, const char *reason, GError **error)
{
    return adopt(auth, credential_from_file(path, error), path, reason);
}

static bool adopt_metadata_server(struct auth *auth)
{
    g_auto(GStrv) environment = g_get_environ();
    const char *host = metadata_server_host(environment);
    bool known = metadata_server_is_known(host, "/sys/class/dmi/id/product_name");

    return adopt(auth, metadata_server_new(host, known ? METADATA_SERVER_ADDRESS : NULL), NULL,
                 "no credentials file was found");
}

static bool find_default_credential(struct auth *auth, GError **error)
{
    const char *named = environment_get("GOOGLE_APPLICATION_CREDENTIALS");

    if (named) {
        bool found = adopt_file(auth, named, "GOOGLE_APPLICATION_CREDENTIALS", error);

        g_prefix_error(error, "GOOGLE_APPLICATION_CREDENTIALS: ");
        return found;
    }

    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".config", "gcloud", NULL);
    g_autofree char *path = g_build_filename(environment_get("CLOUDSDK_CONFIG") ?: usual,
                                             "application_default_credentials.json", NULL);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return adopt_file(auth, path, "gcloud's default", error);
    return adopt_metadata_server(auth);
}

static bool find_credential(struct auth *auth, const struct auth_config *config, GError **error)
{
    if (config->anonymous) {
        auth->description = g_strdup("none (--anonymous-access)");
        return true;
    }
    if (config->for_s3)
        return adopt(auth,
                     aws_credential_new(unless_empty(config->key_file),
                                        unless_empty(config->aws_profile), &auth->region, error),
                     NULL, "for S3");
    if (unless_empty(config->token_url))
        return adopt(auth, token_url_new(config->token_url, config->reuse_token_from_url, error),
                     NULL, "--token-url");
    if (unless_empty(config->key_file))
        return adopt_file(auth, config->key_file, "--key-file", error);
    return find_default_credential(auth, error);
}

static bool settle_universe(struct auth *auth, GError **error)
{
    const char *own = auth->credential ? auth->credential->universe : NULL;
    const char *wanted = environment_get("GOOGLE_CLOUD_UNIVERSE_DOMAIN");

    auth->universe = log_one_line(own ?: wanted ?: GOOGLE_UNIVERSE);
    if (!g_regex_match_simple("^[A-Za-z0-9-]+(\\.[A-Za-z0-9-]+)*\\z", auth->universe, 0, 0))
        return fail_with(
            error, EINVAL, "\"%.64s\" is not a domain name; correct %s", auth->universe,
            own ? "\"universe_domain\" in the key file" : "GOOGLE_CLOUD_UNIVERSE_DOMAIN");
    /* One universe's tokens must not be sent to another's servers. */
    if (own && wanted && g_ascii_strcasecmp(own, wanted) != 0)
        return fail_with(error, EINVAL,
                         "the key file belongs to the universe %s, but "
                         "GOOGLE_CLOUD_UNIVERSE_DOMAIN names another; unset it, or use another key",
                         own);
    return true;
}

static bool settle_quota_project(struct auth *auth, GError **error)
{
    const char *named = environment_get("GOOGLE_CLOUD_QUOTA_PROJECT");

    if (auth->credential)
        auth->quota_project = g_strdup(named ?: auth->credential->quota_project);
    return !auth->quota_project ||
           g_regex_match_simple("^[!-~]{1,256}\\z", auth->quota_project, G_REGEX_RAW, 0) ||
           fail_with(error, EINVAL, "%s is not a project's ID or number; correct it",
                     named ? "GOOGLE_CLOUD_QUOTA_PROJECT" : "\"quota_project_id\" in the key file");
}

static void destroy(struct auth *auth)
{
    g_clear_pointer(&auth->credential, credential_free);
    g_clear_error(&auth->failure);
    g_free(auth->description);
    g_free(auth->universe);
    g_free(auth->quota_project);
    g_free(auth->region);
    g_free(auth->token);
    g_free(auth);
}

struct auth *auth_new(const struct auth_config *config, struct http_client *http, GError **error)
{
    struct auth *auth = g_new(struct auth, 1);

    *auth = (struct auth){.http = http};
    if (find_credential(auth, config, error) && settle_universe(auth, error) &&
        settle_quota_project(auth, error))
        return auth;
    destroy(auth);
    return NULL;
}

void auth_free(struct auth *auth)
{
    task_group_cancel(&auth->renewal);
    task_group_join(&auth->renewal);
    destroy(auth);
}

const char *auth_describe(const struct auth *auth)
{
    return auth->description;
}

const char *auth_quota_project(const struct auth *auth)
{
    return auth->quota_project;
}

const char *auth_region(const struct auth *auth)
{
    return auth->region;
}

const char *auth_universe(const struct auth *auth)
{
    return auth->universe;
}

static void adopt_token(struct auth *auth, struct token token, int64_t asked_at)
{
    g_free(auth->token);
    auth->token = token.text;
    auth->renew_at = asked_at + token.lifetime - MIN(RENEWAL_MARGIN, token.lifetime / 2);
    auth->expires_at = asked_at + token.lifetime - MIN(TRANSIT_MARGIN, token.lifetime / 10);
    log_debug("got an access token for %" G_GINT64_FORMAT " s", token.lifetime / SECOND);
}

static void postpone_renewal(struct auth *auth)
{
    int64_t now = g_get_monotonic_time();

    if (!auth->token || now >= auth->expires_at)
        return;
    auth->renew_at = now + MIN(RENEWAL_PAUSE, (auth->expires_at - now) / 2);
    log_warning("cannot renew the access token, which is still valid: %s", auth->failure->message);
}

static TASK_FN int renew(void *arg)
{
    struct auth *auth = arg;
    int64_t asked_at = g_get_monotonic_time();
    struct token token;

    /* Those who waited for the previous renewal were woken before this task, and have run. */
    g_clear_error(&auth->failure);

    int result = auth->credential->fetch(auth->credential, auth->http, &token, &auth->failure);

    if (result == 0)
        adopt_token(auth, token, asked_at);
    else if (result != -ECANCELED)
        postpone_renewal(auth);
    waitq_wake_all(&auth->renewed);
    return 0;
}

static TASK_FN void start_renewal(struct auth *auth)
{
    if (g_queue_is_empty(&auth->renewal.children))
        task_group_spawn(&auth->renewal, renew, auth);
}

static TASK_FN int await_new_token(struct auth *auth, GError **error)
{
    /* Another task may have had the new token refused before this one gets to run. */
    do {
        start_renewal(auth);
        if (waitq_wait(&auth->renewed, FOREVER) == -ECANCELED) {
            g_set_error(error, GCSFUSE_ERROR, ECANCELED, "the wait for a token was cancelled");
            return -ECANCELED;
        }
        if (auth->failure) {
            g_propagate_error(error, g_error_copy(auth->failure));
            return -auth->failure->code;
        }
    } while (!auth->token);
    return 0;
}

int auth_token(struct auth *auth, char **token, GError **error)
{
    int64_t now = g_get_monotonic_time();
    int result = 0;

    *token = NULL;
    if (!auth->credential)
        return 0;
    if (!auth->token || now >= auth->expires_at)
        result = await_new_token(auth, error);
    else if (now >= auth->renew_at)
        start_renewal(auth);
    if (result == 0)
        *token = g_strdup(auth->token);
    return result;
}

char **auth_scopes(struct auth *auth)
{
    struct credential *credential = auth->credential;

    return credential && credential->scopes ? credential->scopes(credential, auth->http) : NULL;
}

void auth_reject(struct auth *auth, const char *token)
{
    /* Many requests may report the same token, some of them after it has been replaced. */
    if (g_strcmp0(token, auth->token) == 0)
        g_clear_pointer(&auth->token, g_free);
}
