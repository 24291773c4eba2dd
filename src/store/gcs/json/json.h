/* The calls that change a bucket. They return as their namesakes in change.h do. */
#pragma once

#include "store/call/call.h"
#include "store/change.h"
#include "store/gcs/api/api.h"

/* upload.c */
TASK_FN int api_upload(struct api *api, const struct store_target *target,
                       const struct store_body *body, struct object **made);

/* resumable.c, which has the other calls on a stream too */
TASK_FN int api_stream_open(struct api *api, const struct store_target *target,
                            struct store_stream **stream);

/* derive.c */
TASK_FN int api_compose(struct api *api, const struct store_target *target,
                        const struct object *const *sources, size_t count, bool consume,
                        struct object **made);
TASK_FN int api_copy(struct api *api, const struct object *source,
                     const struct store_target *target, struct object **made);

/* amend.c. The first is the request of the second, but for its condition on the new name. */
struct call api_move_call(struct api *api, const struct object *source, const char *name,
                          struct object **moved);
TASK_FN int api_move(struct api *api, const struct object *source, const char *name,
                     const struct object *replaces, struct object **moved);
TASK_FN int api_patch(struct api *api, const struct object *object, GHashTable *changes,
                      struct object **patched);
TASK_FN int api_delete(struct api *api, const struct object *object);
