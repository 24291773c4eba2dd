/* A person's credentials, as gcloud stores them: a refresh token is exchanged for a token. */
#include "auth/oauth.h"

struct authorized_user {
    struct credential credential;
    json_t *file;
    char *token_uri;
};

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct authorized_user *user = (struct authorized_user *)credential;
    const struct form_field form[] = {
        {"grant_type", "refresh_token"},
        {"client_id", json_string_at(user->file, "client_id")},
        {"client_secret", json_string_at(user->file, "client_secret")},
        {"refresh_token", json_string_at(user->file, "refresh_token")},
        {0},
    };
    AUTO(http_request) request = http_request_new("POST", user->token_uri);

    return oauth_post(http, request, user->token_uri, form,
                      "run `gcloud auth application-default login`, then mount again", token,
                      error);
}

static void destroy(struct credential *credential)
{
    struct authorized_user *user = (struct authorized_user *)credential;

    json_decref(user->file);
    g_free(user->token_uri);
    g_free(user);
}

/* The scopes were settled when the user logged in. */
struct credential *authorized_user_new(const json_t *file, const char *scope G_GNUC_UNUSED,
                                       GError **error)
{
    const char *required[] = {"client_id", "client_secret", "refresh_token", NULL};
    char *token_uri = credential_require(file, required, error)
                          ? oauth_url_at(file, "token_uri", GOOGLE_TOKEN_URI, error)
                          : NULL;

    if (!token_uri)
        return NULL;

    struct authorized_user *user = g_new(struct authorized_user, 1);

    *user = (struct authorized_user){
        {fetch, destroy, g_strdup("a user's gcloud login")}, json_deep_copy(file), token_uri};
    return &user->credential;
}
