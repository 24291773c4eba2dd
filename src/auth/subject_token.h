/* The token of another identity provider, from where an external account's `credential_source`
 * says. It is read afresh each time, since the provider replaces it. */
#pragma once

#include "auth/credential.h"

/* Fails, naming the kind or the field, unless subject_token_read can use `source`. */
bool subject_token_check(const json_t *source, GError **error);

/* Fails as auth_token does. */
TASK_FN int subject_token_read(const json_t *source, struct http_client *http, char **token,
                               GError **error);
