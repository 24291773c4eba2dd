/* What every kind of credential offers to auth.c: a way to get one new token. */
#pragma once

#include "base/json.h"
#include "net/http/http.h"

#define GOOGLE_UNIVERSE "googleapis.com"
#define METADATA_SERVER_ADDRESS "169.254.169.254"
/* Of a token that is used to impersonate. */
#define PLATFORM_SCOPE "https://www.googleapis.com/auth/cloud-platform"

struct token {
    char *text;
    int64_t lifetime;
};

/* The first member of each kind's own struct. */
struct credential {
    /* Makes one try, and fails as auth_token does. Calls never overlap. */
    TASK_FN int (*fetch)(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error);
    void (*free)(struct credential *credential); /* leaves the strings to credential_free */
    char *identity;                              /* for people to read; holds no secret */
    char *universe;                              /* NULL unless it came from a file */
    char *quota_project;                         /* may be NULL */
    /* As auth_scopes; NULL for a kind that has no such limit. */
    TASK_FN char **(*scopes)(struct credential *credential, struct http_client *http);
};

void credential_free(struct credential *credential);

/* These pick the kind by the file's `type`. `scope` must be a constant. */
struct credential *credential_from_file(const char *path, GError **error);
struct credential *credential_from_json(const json_t *file, const char *scope, GError **error);

/* These keep no pointer into `file`. Their errors read on from "cannot use the file: ". */
struct credential *service_account_new(const json_t *file, const char *scope, GError **error);
struct credential *authorized_user_new(const json_t *file, const char *scope, GError **error);
struct credential *federated_user_new(const json_t *file, const char *scope, GError **error);
struct credential *external_account_new(const json_t *file, const char *scope, GError **error);
struct credential *impersonated_account_new(const json_t *file, const char *scope, GError **error);

/* Trades the tokens of `source` for those of the account in the file's
 * `service_account_impersonation_url`. Takes `source`, even if it fails. */
struct credential *impersonation_new(struct credential *source, const json_t *file,
                                     const char *scope, GError **error);

/* `url` is http(s), or unix://SOCKET with an optional ?query and #/request/path. */
struct credential *token_url_new(const char *url, bool reuse, GError **error);

/* The last resort: if the server has never answered, there are no credentials at all, unless it is
 * known to exist at an `address`, which needs no DNS and is tried before `host`. That may be NULL.
 */
struct credential *metadata_server_new(const char *host, const char *address);
const char *metadata_server_host(char **environment);
/* Whether `host` is the usual one and the firmware's `product_file` names Google's machines. */
bool metadata_server_is_known(const char *host, const char *product_file);

/* Fails unless each key, up to a NULL, holds a string that is not empty. */
bool credential_require(const json_t *file, const char *const *keys, GError **error);

/* The string under `key`, or NULL if it is missing or empty. */
const char *credential_optional(const json_t *file, const char *key);

const char *credential_universe(const json_t *file);

/* Appends a file of at most 1 MiB to `text`, as UTF-8 with no byte-order mark. Blocks. */
bool credential_read_text(const char *path, GString *text, GError **error);
/* The same, off the loop. */
TASK_FN bool credential_load_text(const char *path, GString *text, GError **error);
