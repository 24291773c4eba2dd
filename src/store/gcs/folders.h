/* The calls of json/folders.h, made over gRPC where a Rapid bucket refuses them over JSON. */
#pragma once

#include "store/backend.h"

TASK_FN int folder_get(struct store *store, const char *name);
TASK_FN int folder_create(struct store *store, const char *name);
TASK_FN int folder_delete(struct store *store, const char *name);
TASK_FN int folder_rename(struct store *store, const char *from, const char *to);
