/* Folders, over the JSON API, or over gRPC where a Rapid bucket refuses that. */
#include <errno.h>

#include "store/gcs/json/folders.h"
#include "store/gcs/json/json.h"
#include "store/gcs/state.h"

/* A rename that shows no sign of itself for so long has failed. */
#define RENAME_PATIENCE (3 * SECOND)

static TASK_FN bool was_refused(struct gcs *gcs, int result)
{
    return result == -EIO && rapid_detect(&gcs->rapid, &gcs->layout);
}

static TASK_FN int call_either(struct gcs *gcs, const char *name,
                               TASK_FN int (*by_json)(struct api *, const char *),
                               TASK_FN int (*by_grpc)(struct rapid *, const char *))
{
    int result = gcs->rapid.refuses_json_folders ? -EIO : by_json(&gcs->api, name);

    return was_refused(gcs, result) ? by_grpc(&gcs->rapid, name) : result;
}

struct folder_lookup {
    struct gcs *gcs;
    const char *name;
};

static TASK_FN int look_up_folder(void *arg)
{
    struct folder_lookup *lookup = arg;

    return call_either(lookup->gcs, lookup->name, api_get_folder, rapid_get_folder);
}

/* The marker, if there is one, holds the folder's mode and owner. */
static TASK_FN int find_folder(struct store *store, const char *name, struct object **marker)
{
    struct folder_lookup lookup = {gcs_of(store), name};
    struct task_group side = {0};

    *marker = NULL;
    task_group_spawn(&side, look_up_folder, &lookup);

    int has_marker = api_stat(api_of(store), name, marker);
    int has_folder = task_group_join(&side);

    return has_marker == -ENOENT ? has_folder : has_marker;
}

static TASK_FN int create_folder(struct store *store, const char *name)
{
    return call_either(gcs_of(store), name, api_create_folder, rapid_create_folder);
}

static TASK_FN int delete_folder(struct store *store, const char *name)
{
    return call_either(gcs_of(store), name, api_delete_folder, rapid_delete_folder);
}

static TASK_FN int look_at(struct gcs *gcs, const char *name)
{
    return call_either(gcs, name, api_get_settled_folder, rapid_get_settled_folder);
}

/* What the two names say of a rename: its result if it is over, or -EBUSY. */
static TASK_FN int judge_rename(struct gcs *gcs, const char *from, const char *to)
{
    int source = look_at(gcs, from);

    if (source != 0 && source != -ENOENT)
        return source;

    int target = look_at(gcs, to);

    if (target == -ENOENT)
        return source == 0 ? -EIO : -ESTALE;
    return target ?: source == 0 ? -EEXIST : 0;
}

/* For a rename whose operation may not be polled, which takes a permission of its own. */
static TASK_FN int watch_rename(struct gcs *gcs, const char *from, const char *to)
{
    int64_t quiet_for = 0;

    for (int64_t pause = FIRST_POLL;; pause = MIN(2 * pause, SLOWEST_POLL)) {
        int result = judge_rename(gcs, from, to);

        if (result == 0 || result == -ECANCELED)
            return result;
        if (result != -EBUSY && quiet_for >= RENAME_PATIENCE) {
            log_about(SEVERITY_ERROR, gcs->api.service, "rename folder", from, "%s",
                      "it does not show under the new name alone; learning why takes the "
                      "permission storage.bucketOperations.get");
            return result;
        }
        quiet_for = result == -EBUSY ? 0 : quiet_for + pause;
        if (task_sleep(pause) < 0)
            return -ECANCELED;
    }
}

static TASK_FN int rename_folder(struct store *store, const char *from, const char *to)
{
    struct gcs *gcs = gcs_of(store);
    int result = gcs->rapid.refuses_json_folders ? -EIO : api_rename_folder(&gcs->api, from, to);

    if (was_refused(gcs, result))
        result = rapid_rename_folder(&gcs->rapid, from, to);
    return result == -EINPROGRESS ? watch_rename(gcs, from, to) : result;
}

const struct folder_operations gcs_folder_operations = {
    .fits = gcs_folder_fits,
    .find = find_folder,
    .create = create_folder,
    .remove = delete_folder,
    .rename = rename_folder,
};
