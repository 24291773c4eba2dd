/* The token of another identity provider, from where an external account's `credential_source`
 * says. It is read afresh each time, since the provider replaces it. */
#pragma once

#include "auth/credential.h"

/* `file` is the account's, here and below. */
static inline const json_t *subject_token_source(const json_t *file)
{
    return json_object_get(file, "credential_source");
}

/* Fails, naming the kind or the field, unless subject_token_read can use its source. */
bool subject_token_check(const json_t *file, GError **error);

/* Fails as auth_token does. */
TASK_FN int subject_token_read(const json_t *file, struct http_client *http, char **token,
                               GError **error);
