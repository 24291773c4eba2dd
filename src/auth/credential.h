/* What every kind of credential offers to auth.c: a way to get one new token. */
#pragma once

#include "base/json.h"
#include "net/http.h"

struct token {
    char *text;
    int64_t lifetime;
};

/* The first member of each kind's own struct. */
struct credential {
    /* Makes one try, and fails as auth_token does. Calls never overlap. */
    TASK_FN int (*fetch)(struct credential *credential, struct http_client *http,
                         struct token *token, GError **error);
    void (*free)(struct credential *credential);
};

/* Picks the kind by the file's `type`. */
struct credential *credential_from_file(const char *path, GError **error);

/* These keep no pointer into `file`. Their errors read on from "cannot use the file: ". */
struct credential *service_account_new(const json_t *file, GError **error);
struct credential *authorized_user_new(const json_t *file, GError **error);

/* The last resort: if the server has never answered, there are no credentials at all. */
struct credential *metadata_server_new(void);

/* Fails unless each key, up to a NULL, holds a string that is not empty. */
bool credential_require(const json_t *file, const char *const *keys, GError **error);
