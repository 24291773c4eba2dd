/* What the store of a Cloud Storage bucket remembers, and the operations that gcs.c puts in its
 * table from the files beside it. */
#pragma once

#include "store/backend.h"
#include "store/gcs/grpc/grpc.h"

struct gcs {
    struct api api; /* first, since it begins with the store */
    struct rapid rapid;
    struct layout_cache layout;
    bool managed_folders;
};

static inline struct gcs *gcs_of(struct store *store)
{
    return (struct gcs *)store;
}

/* names.c */
int gcs_check_name(const struct store *store, const char *name);
bool gcs_can_begin_name(const struct store *store, const char *text);
bool gcs_folder_fits(const struct store *store, const char *name);

/* folders.c */
extern const struct folder_operations gcs_folder_operations;

/* diagnostics.c */
TASK_FN bool gcs_verify(struct store *store, int64_t patience, GError **error);
TASK_FN char *gcs_location(struct store *store);
TASK_FN const char *gcs_kind(struct store *store);
TASK_FN char *gcs_reach_data(struct store *store);
TASK_FN int gcs_test_permissions(struct store *store, const char *const *permissions, char ***held);
