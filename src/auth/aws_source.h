/* A subject token that proves an identity in AWS: a signed GetCallerIdentity request, which Google
 * sends on. Both functions are as their namesakes in subject_token.h. */
#pragma once

#include "auth/credential.h"

bool aws_source_check(const json_t *file, GError **error);
TASK_FN int aws_source_read(const json_t *file, struct http_client *http, char **token,
                            GError **error);
