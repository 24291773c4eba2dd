/* The folder calls of a bucket with a hierarchical namespace. Names end in "/". */
#pragma once

#include "store/gcs/api/api.h"

/* The pauses between looks at a rename in progress, which double from one to the other. */
#define FIRST_POLL (20 * MILLISECOND)
#define SLOWEST_POLL SECOND

/* 0 or -ENOENT. */
TASK_FN int api_get_folder(struct api *api, const char *name);
/* The same, but -EBUSY while it is being renamed. */
TASK_FN int api_get_settled_folder(struct api *api, const char *name);

/* Makes any missing parents too. -ESTALE if it exists. */
TASK_FN int api_create_folder(struct api *api, const char *name);

/* -ENOENT if it is missing, and -ENOTEMPTY. */
TASK_FN int api_delete_folder(struct api *api, const char *name);

/* Waits for the operation to end. -EEXIST if `to` exists, and -ESTALE if `from` does not.
 * -EINPROGRESS if it has begun and may not be followed. */
TASK_FN int api_rename_folder(struct api *api, const char *from, const char *to);
