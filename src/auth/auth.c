#include "auth/auth.h"

#include "auth/credential.h"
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
    char *token;
    int64_t renew_at;
    int64_t expires_at;
    /* A task of its own, so that it outlives a cancelled caller and delays none that has a token.
     */
    struct task_group renewal;
    struct waitq renewed;
    GError *failure; /* of the latest renewal */
};

static struct credential *find_credential(const char *key_file, GError **error)
{
    const char *named = g_getenv("GOOGLE_APPLICATION_CREDENTIALS");
    const char *gcloud = g_getenv("CLOUDSDK_CONFIG");

    if (key_file && *key_file)
        return credential_from_file(key_file, error);
    if (named && *named) {
        struct credential *credential = credential_from_file(named, error);

        g_prefix_error(error, "GOOGLE_APPLICATION_CREDENTIALS: ");
        return credential;
    }

    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".config", "gcloud", NULL);
    g_autofree char *path = g_build_filename(gcloud && *gcloud ? gcloud : usual,
                                             "application_default_credentials.json", NULL);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return credential_from_file(path, error);
    return metadata_server_new();
}

struct auth *auth_new(const struct auth_config *config, struct http_client *http, GError **error)
{
    struct credential *credential = NULL;

    if (!config->anonymous && !(credential = find_credential(config->key_file, error)))
        return NULL;

    struct auth *auth = g_new(struct auth, 1);

    *auth = (struct auth){.credential = credential, .http = http};
    return auth;
}

void auth_free(struct auth *auth)
{
    task_group_cancel(&auth->renewal);
    task_group_join(&auth->renewal);
    if (auth->credential)
        auth->credential->free(auth->credential);
    g_clear_error(&auth->failure);
    g_free(auth->token);
    g_free(auth);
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

void auth_reject(struct auth *auth, const char *token)
{
    /* Many requests may report the same token, some of them after it has been replaced. */
    if (g_strcmp0(token, auth->token) == 0)
        g_clear_pointer(&auth->token, g_free);
}
