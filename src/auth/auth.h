/* Finds credentials and turns them into access tokens. */
#pragma once

#include "net/http/http.h"

struct auth_config {
    bool anonymous;
    const char *token_url; /* wins over `key_file`; may be NULL */
    bool reuse_token_from_url;
    const char *key_file; /* NULL to look for the default credentials */
    bool for_s3;          /* a token is then keys, for aws_credential.h; `token_url` is not used */
    const char *aws_profile; /* may be NULL */
};

struct auth;

/* Reads and checks any credentials file, but sends nothing. */
struct auth *auth_new(const struct auth_config *config, struct http_client *http, GError **error);
TASK_FN void auth_free(struct auth *auth);

/* One line, with no secret, that says which credentials were found and where. */
const char *auth_describe(const struct auth *auth);

/* The project that the credentials charge requests to, or NULL. */
const char *auth_quota_project(const struct auth *auth);

/* The domain under which the credentials' services live, such as googleapis.com. */
const char *auth_universe(const struct auth *auth);

/* The region that goes with keys for S3, or NULL. */
const char *auth_region(const struct auth *auth);

/* Gives a copy of a valid token, or NULL for anonymous access. Tokens are renewed before they
 * expire, and concurrent callers share one request. Makes one try, and fails with -EAGAIN if
 * another may work, -EACCES if none will, -ENOKEY if there is no credentials file and no sign of
 * a metadata server, or -ECANCELED. `error` is then one line that names the cause and what
 * to do, and holds no secret. */
TASK_FN int auth_token(struct auth *auth, char **token, GError **error);

/* The scopes that limit a VM's tokens, to be freed with g_strfreev. NULL for other credentials, or
 * if the metadata server does not say. Call it after auth_token has succeeded. */
TASK_FN char **auth_scopes(struct auth *auth);

/* Says that the server refused `token`, so that the next auth_token gets another. */
void auth_reject(struct auth *auth, const char *token);
