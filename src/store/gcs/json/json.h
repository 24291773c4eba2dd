/* The calls of the JSON API, but for those on folders (folders.h). They return as their namesakes
 * in store.h and change.h do. */
#pragma once

#include "store/gcs/api/api.h"
#include "store/gcs/api/layout.h"

/* dialect.c */
extern const struct dialect json_dialect;

/* For a call's `accept`: fails a malformed reply. The object must be named `call->name`. */
int take_object(struct call *call, const struct http_request *request, struct object **object);
/* An `accept` for a call whose `arg` is a `struct object **`. */
int accept_object(struct call *call, const struct http_request *request);

/* queries.c */
/* The `fields` of an object, for a call that a Rapid bucket offers too. */
const char *api_object_fields(const struct api *api);
TASK_FN int api_stat(struct api *api, const char *name, struct object **object);
TASK_FN int api_list(struct api *api, const struct store_query *query, bool with_folders,
                     struct store_page *page);
/* Lists one entry. Logs no failure, but leaves the latest in `failure`, also when cancelled. */
TASK_FN int api_probe(struct api *api, struct call_failure *failure);
/* These give up after a few tries. The second gives -EACCES if the bucket may not be examined. */
TASK_FN int api_get_layout(struct api *api, struct layout *layout);
TASK_FN int api_suits_parts(struct api *api, bool *suits);
TASK_FN int api_test_permissions(struct api *api, const char *const *permissions, char ***held);

/* history.c */

TASK_FN int api_list_versions(struct store *store, const struct store_query *query,
                              bool soft_deleted, struct history_page *page);
TASK_FN int api_restore(struct store *store, const struct past_version *version,
                        const struct object *replaces, struct object **made);
TASK_FN enum versioning api_versioning(struct store *store);

/* rights.c */
TASK_FN int api_survey_rights(struct api *api, struct rights_survey *found);
TASK_FN int api_try_right(struct api *api, enum store_right right, const char *name,
                          struct call_failure *failure);

/* read.c */
TASK_FN int api_read(struct api *api, const struct store_range *range);

/* upload.c */
TASK_FN int api_upload(struct api *api, const struct store_target *target,
                       const struct store_body *body, struct object **made);

/* resumable.c */
TASK_FN int api_stream_open(struct api *api, const struct store_target *target,
                            struct store_stream **stream);

/* compose_copy.c */
bool is_composable(const struct object *object);
TASK_FN int api_compose(struct api *api, const struct store_target *target,
                        const struct object *const *sources, size_t count, bool consume,
                        struct object **made);
TASK_FN int api_copy(struct api *api, const struct object *source,
                     const struct store_target *target, struct object **made);

/* move_patch_delete.c. The first is the request of the second, but for its condition on the new
 * name. */
struct call api_move_call(struct api *api, const struct object *source, const char *name,
                          struct object **moved);
TASK_FN int api_move(struct api *api, const struct object *source, const char *name,
                     const struct object *replaces, struct object **moved);
TASK_FN int api_set_type(struct api *api, const struct object *object, const char *type,
                         struct object **retyped);
TASK_FN int api_patch(struct api *api, const struct object *object, GHashTable *changes,
                      struct object **patched);
TASK_FN int api_delete(struct api *api, const struct object *object);
