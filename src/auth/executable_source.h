/* A subject token that a program prints, or has left in a file. Both functions are as their
 * namesakes in subject_token.h. */
#pragma once

#include "auth/credential.h"

bool executable_source_check(const json_t *file, GError **error);
TASK_FN int executable_source_read(const json_t *file, char **token, GError **error);
