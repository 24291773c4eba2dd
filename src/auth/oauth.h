/* Asking a server for an access token: the part that the kinds of credential share. */
#pragma once

#include "auth/credential.h"
#include "base/error.h"

#define GOOGLE_TOKEN_URI "https://oauth2.googleapis.com/token"

/* Sets `error` and yields the negative code. */
#define fail_as(error, code, ...) (g_set_error(error, GCSFUSE_ERROR, code, __VA_ARGS__), -(code))

struct form_field {
    const char *name;
    const char *value; /* NULL leaves the field out */
};

bool oauth_is_http_url(const char *text);

/* The URL under `key`, or else `usual`, which may be NULL. Fails unless it is HTTP or HTTPS. */
char *oauth_url_at(const json_t *file, const char *key, const char *usual, GError **error);

/* The same for `token_url`, whose default is `method` of the universe's Security Token Service. */
char *oauth_exchange_url(const json_t *file, const char *method, GError **error);

/* Adds the file's `client_id` and `client_secret` as basic authentication, if it has them. */
void oauth_identify_client(struct http_request *request, const json_t *file);

/* "the token server HOST". The rest of a URL may be secret. */
char *oauth_server_name(const char *url);

/* Takes the token from a good reply. -EACCES if it has none that is fit for a header. */
int oauth_read_token(const GString *body, const char *server, struct token *token, GError **error);

/* Sends `request`, and fails as auth_token does unless the status is 2xx. In an error, `server`
 * says who was asked, and `advice` what to do about a refusal. */
TASK_FN int oauth_send(struct http_client *http, struct http_request *request, const char *server,
                       const char *advice, GError **error);

/* The same, and reads the token in the reply. */
TASK_FN int oauth_perform(struct http_client *http, struct http_request *request,
                          const char *server, const char *advice, struct token *token,
                          GError **error);

/* The same for a POST to `url`, with a form that ends in a field with no name. */
TASK_FN int oauth_post(struct http_client *http, struct http_request *request, const char *url,
                       const struct form_field *form, const char *advice, struct token *token,
                       GError **error);
