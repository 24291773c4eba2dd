/* Asking a server for an access token: the part that the kinds of credential share. */
#pragma once

#include "auth/credential.h"

/* The file's `token_uri`, or Google's if it names none. NULL if it is no HTTP or HTTPS URL. */
char *oauth_token_uri(const json_t *file, GError **error);

/* Sends `request` and reads the token in its reply. Fails as auth_token does. In an error,
 * `server` says who was asked, and `advice` what to do about a refusal. */
TASK_FN int oauth_perform(struct http_client *http, struct http_request *request,
                          const char *server, const char *advice, struct token *token,
                          GError **error);

/* The same for a form, given as names and values in turn, up to a NULL. */
TASK_FN int oauth_post(struct http_client *http, const char *token_uri, const char *const *form,
                       const char *advice, struct token *token, GError **error);
