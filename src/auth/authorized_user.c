/* A person's credentials, as gcloud stores them: a refresh token is exchanged for a token. */
#include "auth/oauth.h"

struct authorized_user {
    struct credential credential;
    json_t *file;
    char *token_uri;
    bool federated; /* through a workforce pool, whose server takes the client in a header */
};

/* A server that sends a new refresh token may stop taking the old one. */
static void keep_refresh_token(struct authorized_user *user, const GString *body)
{
    g_autoptr(json_t) reply = json_parse_text(body);

    if (credential_optional(reply, "refresh_token"))
        json_object_set(user->file, "refresh_token", json_object_get(reply, "refresh_token"));
}

static TASK_FN int fetch(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error)
{
    struct authorized_user *user = (struct authorized_user *)credential;
    const json_t *client = user->federated ? NULL : user->file;
    const struct form_field form[] = {
        {"grant_type", "refresh_token"},
        {"client_id", json_string_at(client, "client_id")},
        {"client_secret", json_string_at(client, "client_secret")},
        {"refresh_token", json_string_at(user->file, "refresh_token")},
        {0},
    };
    AUTO(http_request) request = http_request_new("POST", user->token_uri);

    if (user->federated)
        oauth_identify_client(request, user->file);

    int result =
        oauth_post(http, request, user->token_uri, form,
                   "run `gcloud auth application-default login`, then mount again", token, error);

    if (result == 0)
        keep_refresh_token(user, request->reply);
    return result;
}

static void destroy(struct credential *credential)
{
    struct authorized_user *user = (struct authorized_user *)credential;

    json_decref(user->file);
    g_free(user->token_uri);
    g_free(user);
}

static struct credential *user_new(const json_t *file, bool federated, GError **error)
{
    const char *required[] = {"client_id", "client_secret", "refresh_token", NULL};

    if (!credential_require(file, required, error))
        return NULL;

    char *token_uri = federated ? oauth_exchange_url(file, "oauthtoken", error)
                                : oauth_url_at(file, "token_uri", GOOGLE_TOKEN_URI, error);

    if (!token_uri)
        return NULL;

    struct authorized_user *user = g_new(struct authorized_user, 1);

    *user = (struct authorized_user){{fetch, destroy, g_strdup("a user's gcloud login")},
                                     json_deep_copy(file),
                                     token_uri,
                                     federated};
    return &user->credential;
}

/* The scopes were settled when the user logged in. */
struct credential *authorized_user_new(const json_t *file, const char *scope G_GNUC_UNUSED,
                                       GError **error)
{
    return user_new(file, false, error);
}

struct credential *federated_user_new(const json_t *file, const char *scope G_GNUC_UNUSED,
                                      GError **error)
{
    return user_new(file, true, error);
}
