/* Keys for S3, found where AWS's tools look. As a token they are one string, which aws_keys_unpack
 * takes apart, so that auth.c renews them like any other. */
#pragma once

#include "auth/credential.h"
#include "auth/sigv4.h"

/* `path` and `profile` are as for aws_profile_read. `region` gets that of the environment or the
 * profile, or NULL. */
struct credential *aws_credential_new(const char *path, const char *profile, char **region,
                                      GError **error);

/* Cuts `token` up, and points into it. */
struct aws_keys aws_keys_unpack(char *token);

/* For the kinds of source: makes the token. `expiry` is an RFC 3339 time, or NULL. */
int aws_keys_pack(struct aws_keys keys, const char *expiry, const char *source, struct token *token,
                  GError **error);

/* The sources that ask a server. Each fails as auth_token does. */
TASK_FN int aws_ask_sts(struct http_client *http, const char *role, const char *token_file,
                        const char *region, struct token *token, GError **error);
TASK_FN int aws_ask_container(struct http_client *http, struct token *token, GError **error);
TASK_FN int aws_ask_instance(struct http_client *http, struct token *token, GError **error);
